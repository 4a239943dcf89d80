// Times a launch with cold weights.
#pragma once

#include <cstddef>
#include <functional>

#include "kernels/device/device.h"

namespace gemmd::bench {

// Queues one product on the benchmark's stream, reading its weights from the given copy.
using Launch = std::function<absl::Status(std::byte* weights)>;

// Copies of one weight that together fill at least 400 MB, so that no launch finds its copy in L2.
class ColdWeights {
 public:
  static absl::StatusOr<ColdWeights> Create(Device& device, Stream& stream, const void* weights,
                                            int64_t bytes);

  // The median of five replays of a graph of back-to-back launches, divided by their number. Without
  // `in_graph`, they are launched anew each time.
  absl::StatusOr<absl::Duration> Time(const Launch& launch, Stream& stream, bool in_graph = true) const;

  std::byte* first_copy() const { return memory_.get(); }

 private:
  ColdWeights(Buffer memory, int64_t stride, int64_t copies)
      : memory_(std::move(memory)), stride_(stride), copies_(copies) {}

  Buffer memory_;
  int64_t stride_;
  int64_t copies_;
};

}  // namespace gemmd::bench
