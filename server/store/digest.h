// Identifies a stored tensor by what was uploaded and what it was stored as.
#pragma once

#include <memory>
#include <string>

#include "absl/strings/cord.h"
#include "tensor/spec.h"

struct XXH3_state_s;

namespace gemmd {

// 128-bit XXH3 of each part, and then of those hashes with the two specs. So chunking and the order in which
// parts arrive do not matter.
class Digest {
 public:
  Digest();

  void Add(Part part, const absl::Cord& bytes);

  // 32 hexadecimal digits.
  std::string Finish(const TensorSpec& source, const TensorSpec& stored) const;

 private:
  struct FreeState {
    void operator()(XXH3_state_s* state) const;
  };

  PerPart<std::unique_ptr<XXH3_state_s, FreeState>> states_;
};

}  // namespace gemmd
