// Between the API's messages and the types in tensor/. Servers and clients share it.
#pragma once

#include <optional>

#include "gemmd/v1/matmul.pb.h"
#include "tensor/portability.h"
#include "tensor/product.h"
#include "tensor/tensor.h"
#include "tensor/timing.h"

namespace gemmd::wire {

// The largest request message, and the largest result of a unary call.
constexpr int kMessageBytes = 64 * kMiB;
// Requests in a bundle.
constexpr int kMostBundled = 256;

v1::DataType Encode(std::optional<DType> dtype);
// `field` names it in an error. Empty if unspecified.
absl::StatusOr<std::optional<DType>> DecodeType(std::string_view field, v1::DataType dtype);

void EncodeHeader(const TensorSpec& spec, v1::Tensor& message);
// The spec that comes out is valid.
absl::StatusOr<TensorSpec> DecodeHeader(const v1::Tensor& message);

const absl::Cord& GetPart(const v1::Tensor& message, Part part);
void SetPart(v1::Tensor& message, Part part, const absl::Cord& bytes);

// A whole tensor in one message. Neither copies the bytes.
void Encode(const Tensor& tensor, v1::Tensor& message);
absl::StatusOr<Tensor> Decode(const v1::Tensor& message);

void EncodeOptions(const MatmulOptions& options, v1::MatmulRequest& request);
absl::StatusOr<MatmulOptions> DecodeOptions(const v1::MatmulRequest& request);

void Encode(const Timing& timing, v1::Timing& message);
Timing Decode(const v1::Timing& message);

}  // namespace gemmd::wire
