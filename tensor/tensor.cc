#include "tensor/tensor.h"

#include <cmath>
#include <string>
#include <tuple>

#include "absl/status/status_macros.h"
#include "tensor/scalar.h"
#include "tensor/text.h"

namespace gemmd {

absl::StatusOr<Tensor> Tensor::Create(TensorSpec spec, PerPart<absl::Cord> parts) {
  ABSL_RETURN_IF_ERROR(spec.Validate());
  for (Part part : kAllParts) {
    const auto bytes = static_cast<int64_t>(parts[part].size());
    if (bytes != spec.Bytes(part)) return WrongLength(spec, part, bytes);
  }
  return Tensor(std::move(spec), std::move(parts));
}

absl::StatusOr<Tensor> Tensor::ReadAll(const TensorSource& source) {
  PerPart<absl::Cord> parts;
  for (Part part : kAllParts) {
    if (const int64_t bytes = source.spec().Bytes(part); bytes > 0) {
      ABSL_ASSIGN_OR_RETURN(parts[part], source.Read(part, 0, bytes));
    }
  }
  return Create(source.spec(), std::move(parts));
}

absl::StatusOr<Tensor> Tensor::FromValues(DType dtype, Shape shape, absl::Span<const double> values) {
  TensorSpec spec{.dtype = dtype, .shape = std::move(shape)};
  ABSL_RETURN_IF_ERROR(spec.Validate());
  if (std::ssize(values) != spec.elements()) {
    return Invalid(spec.ToString(), " needs ", spec.elements(), " values, but there are ", values.size());
  }
  const double integer_limit = std::ldexp(1.0, Bits(dtype) - 1);
  std::string bytes(spec.Bytes(Part::kValues), '\0');
  for (int64_t i = 0; i < spec.elements(); ++i) {
    const double value = values[i];
    if (!IsFloat(dtype) &&
        !(value == std::trunc(value) && value >= -integer_limit && value < integer_limit)) {
      return Invalid("value ", i, " is ", value, ", which ", dtype, " cannot hold");
    }
    StoreElement(dtype, bytes.data(), i, value);
  }
  return Tensor(std::move(spec), {absl::Cord(std::move(bytes))});
}

absl::StatusOr<absl::Cord> Tensor::Read(Part part, int64_t offset, int64_t bytes) const {
  return parts_[part].Subcord(offset, bytes);
}

std::vector<double> Tensor::Values() const {
  const std::string bytes(parts_[Part::kValues]);
  std::vector<double> values(spec_.elements());
  for (int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = LoadElement<double>(spec_.dtype, bytes.data(), i);
  return values;
}

absl::Status WrongLength(const TensorSpec& spec, Part part, int64_t actual) {
  return Invalid(Name(part), " has ", actual, " bytes, but ", spec.ToString(), " needs ", spec.Bytes(part));
}

void CopyBytes(const absl::Cord& bytes, void* destination) {
  std::ignore = absl::CopyCordToSpan(bytes, {static_cast<char*>(destination), bytes.size()});
}

}  // namespace gemmd
