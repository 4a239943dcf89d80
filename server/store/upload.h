// Streams a tensor to the device as its chunks arrive, so the host never holds it whole.
#pragma once

#include <memory>

#include "server/engine/resources.h"
#include "server/store/digest.h"
#include "server/store/resident_tensor.h"
#include "tensor/sink.h"

namespace gemmd {

// Used by one thread at a time. Destroying it unfinished gives all its memory back.
class Upload final : public TensorSink {
 public:
  // Claims everything that it will need from the store's budget at once, so a tensor that cannot fit is
  // refused before its bytes are sent.
  static absl::StatusOr<std::unique_ptr<Upload>> Begin(Resources& resources, TensorSpec spec,
                                                       const StorageOptions& options = {});

  // The same for one request's operand, in pooled memory.
  static absl::StatusOr<std::unique_ptr<Upload>> BeginOperand(Resources& resources, const TensorSpec& spec);

  // For a name that already holds `held`. It only computes the digest, so repeating a put needs no memory.
  // Finish() gives `held` if the content is the same, and ALREADY_EXISTS if not.
  static absl::StatusOr<std::unique_ptr<Upload>> Compare(Resources& resources, TensorSpec spec,
                                                         const StorageOptions& options, TensorHandle held);

  // Says that the tensor will be stored under a name, so that refusals of others do not suggest waiting for
  // it.
  void MakeLasting() { lasting_.MakeLasting(); }

  // Converts and packs the tensor. Call it once.
  absl::StatusOr<TensorHandle> Finish();

 private:
  Upload(Resources& resources, TensorSpec spec, TensorSpec stored);

  absl::Status Claim(bool pooled);
  absl::Status Write(Part part, int64_t offset, const absl::Cord& bytes) override;

  Resources& resources_;
  TensorSpec stored_;
  TensorHandle held_;
  Reservation lasting_;
  Reservation passing_;
  Buffer canonical_;
  std::unique_ptr<Stream> stream_;
  Digest digest_;
};

}  // namespace gemmd
