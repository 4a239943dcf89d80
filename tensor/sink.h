// Takes in a tensor's canonical bytes piece by piece.
#pragma once

#include <cstdint>
#include <utility>

#include "tensor/tensor.h"

namespace gemmd {

// Counts the bytes of each part against the spec; subclasses decide where they go.
class TensorSink {
 public:
  // `spec` must be valid.
  explicit TensorSink(TensorSpec spec) : spec_(std::move(spec)) {}
  virtual ~TensorSink() = default;

  const TensorSpec& spec() const { return spec_; }

  // Refuses bytes past the part's end.
  absl::Status Append(Part part, const absl::Cord& bytes);

 protected:
  // Names the first part that is short, if one is.
  absl::Status CheckComplete() const;

 private:
  virtual absl::Status Write(Part part, int64_t offset, const absl::Cord& bytes) = 0;

  TensorSpec spec_;
  PerPart<int64_t> received_;
};

// A sink in host memory.
class TensorBuilder final : public TensorSink {
 public:
  using TensorSink::TensorSink;

  absl::StatusOr<Tensor> Finish() { return Tensor::Create(spec(), std::move(parts_)); }

 private:
  absl::Status Write(Part part, int64_t offset, const absl::Cord& bytes) override;

  PerPart<absl::Cord> parts_;
};

}  // namespace gemmd
