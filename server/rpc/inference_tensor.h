// Between the Open Inference Protocol's tensors and parameters, and gemmd's.
#pragma once

#include <string>
#include <string_view>

#include "gemmd/v1/matmul.pb.h"
#include "inference/inference.pb.h"
#include "tensor/dtype.h"

namespace gemmd {

struct InferenceType {
  DType dtype;
  std::string_view name;
  inference::DataType in_config;
};

// `dtype` must be a wide float, INT8 or INT32.
const InferenceType& InferenceTypeOf(DType dtype);

// Takes the input's bytes out of `raw`. If that is null, they are the input's own `contents`.
absl::Status ReadInput(const inference::ModelInferRequest::InferInputTensor& input, std::string* raw,
                       v1::Tensor& tensor);

// Sets the product's options from the request's parameters of the same names.
absl::Status ReadParameters(const inference::ModelInferRequest& request, v1::MatmulRequest& product);

// Adds the result as the output `name`, and the timing as parameters.
void WriteOutput(std::string_view name, const v1::MatmulResponse& product,
                 inference::ModelInferResponse& response);

}  // namespace gemmd
