// Translates between the Open Inference Protocol's models and gemmd's products.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gemmd/v1/matmul.pb.h"
#include "inference/inference.pb.h"
#include "server/store/tensor_store.h"

namespace gemmd {

// The model that takes both operands inline. It hides a stored tensor of the same name.
constexpr std::string_view kMatmulModel = "matmul";
constexpr std::string_view kModelVersion = "1";

// A stored matrix W, as y = x·Wᵀ with its bias if it has one; or d = a·b.
class InferenceModel {
 public:
  static absl::StatusOr<InferenceModel> Find(TensorStore& store, std::string_view name,
                                             std::string_view version);
  static bool IsModel(const ResidentTensor& tensor);

  // These give one type for each tensor, as the protocol requires. A request may use any that it has a name
  // for.
  void Describe(inference::ModelMetadataResponse& metadata) const;
  void Describe(inference::ModelConfig& config) const;

  // Takes the bytes out of `request`.
  absl::StatusOr<v1::MatmulRequest> ReadRequest(inference::ModelInferRequest& request) const;
  static inference::ModelInferResponse WriteResponse(std::string_view model_name, std::string_view id,
                                                     const v1::MatmulResponse& response);

 private:
  struct Port {
    std::string_view name;
    int64_t columns = -1;  // -1 for any number.
  };

  std::string name_;
  TensorHandle weight_;  // Null for kMatmulModel.
  TensorHandle bias_;
  DType dtype_ = DType::kFloat32;
  std::vector<Port> inputs_;
  Port output_;
};

}  // namespace gemmd
