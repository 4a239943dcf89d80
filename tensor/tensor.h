// Tensors on the host, and the interface through which any tensor's bytes are read.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "tensor/spec.h"

namespace gemmd {

// Yields a tensor's canonical bytes piece by piece, however it is really held: in memory, in a file with
// another order, or repacked on a GPU.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  virtual const TensorSpec& spec() const = 0;

  // The range must lie within the part and cut no element in two.
  virtual absl::StatusOr<absl::Cord> Read(Part part, int64_t offset, int64_t bytes) const = 0;
};

// An immutable tensor in host memory. Copies share their bytes.
class Tensor final : public TensorSource {
 public:
  // An empty vector.
  Tensor() = default;

  // Checks the spec, and that each part has the length that the spec gives it.
  static absl::StatusOr<Tensor> Create(TensorSpec spec, PerPart<absl::Cord> parts);
  static absl::StatusOr<Tensor> ReadAll(const TensorSource& source);
  // Rounds `values` to a float `dtype`. An integer `dtype` must hold them exactly.
  static absl::StatusOr<Tensor> FromValues(DType dtype, Shape shape, absl::Span<const double> values);

  const TensorSpec& spec() const override { return spec_; }
  const absl::Cord& part(Part part) const { return parts_[part]; }
  absl::StatusOr<absl::Cord> Read(Part part, int64_t offset, int64_t bytes) const override;

  // The stored elements, without their scales. Not for INT4.
  std::vector<double> Values() const;

  // Bit for bit.
  bool operator==(const Tensor& other) const { return spec_ == other.spec_ && parts_ == other.parts_; }

 private:
  Tensor(TensorSpec spec, PerPart<absl::Cord> parts) : spec_(std::move(spec)), parts_(std::move(parts)) {}

  TensorSpec spec_{.shape = {0}};
  PerPart<absl::Cord> parts_;
};

// The error for a part that has `actual` bytes where `spec` gives it another length.
absl::Status WrongLength(const TensorSpec& spec, Part part, int64_t actual);

// Copies all of `bytes` to `destination`.
void CopyBytes(const absl::Cord& bytes, void* destination);

}  // namespace gemmd
