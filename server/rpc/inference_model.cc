#include "server/rpc/inference_model.h"

#include <algorithm>
#include <limits>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "server/rpc/inference_tensor.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

constexpr std::string_view kPlatform = "gemmd";

std::string_view OutputName(std::string_view model) { return model == kMatmulModel ? "d" : "y"; }

// The type that the weight's fastest exact kernel takes.
DType InputType(const TensorSpec& weight) {
  if (IsWideFloat(weight.dtype)) return weight.dtype;
  return weight.quant && weight.quant->scale_dtype == DType::kFloat16 ? DType::kFloat16 : DType::kBFloat16;
}

void Refer(std::string_view name, const ResidentTensor& tensor, v1::Operand& operand) {
  operand.mutable_stored()->set_name(name);
  operand.mutable_stored()->set_digest(tensor.digest);
}

}  // namespace

bool InferenceModel::IsModel(const ResidentTensor& tensor) {
  return tensor.tensor.spec().shape.size() == 2 && tensor.tensor.spec().dtype != DType::kInt32;
}

absl::StatusOr<InferenceModel> InferenceModel::Find(TensorStore& store, std::string_view name,
                                                    std::string_view version) {
  if (!version.empty() && version != kModelVersion)
    return absl::NotFoundError(
        absl::StrCat("every model has only the version ", kModelVersion, ", not ", Quoted(version)));
  InferenceModel model;
  model.name_ = name;
  model.output_ = {OutputName(name)};
  if (name == kMatmulModel) {
    model.inputs_ = {{"a"}, {"b"}};
    return model;
  }
  ABSL_ASSIGN_OR_RETURN(model.weight_, store.Get(name));
  const TensorSpec& weight = model.weight_->tensor.spec();
  if (!IsModel(*model.weight_))
    return absl::NotFoundError(absl::StrCat(Quoted(name), " is ", weight.ToString(),
                                            ", and a model is a matrix that can be multiplied"));
  model.bias_ = store.Get(absl::StrCat(name, ".bias")).value_or(nullptr);
  model.dtype_ = InputType(weight);
  model.inputs_ = {{"x", weight.columns()}};
  model.output_.columns = weight.rows();
  return model;
}

void InferenceModel::Describe(inference::ModelMetadataResponse& metadata) const {
  const auto describe = [&](const Port& port, inference::ModelMetadataResponse::TensorMetadata& tensor) {
    tensor.set_name(port.name);
    tensor.set_datatype(InferenceTypeOf(dtype_).name);
    tensor.add_shape(-1);
    tensor.add_shape(port.columns);
  };
  metadata.set_name(name_);
  metadata.add_versions(kModelVersion);
  metadata.set_platform(kPlatform);
  for (const Port& input : inputs_) describe(input, *metadata.add_inputs());
  describe(output_, *metadata.add_outputs());
}

void InferenceModel::Describe(inference::ModelConfig& config) const {
  // A layer's rows are a batch, and Triton leaves that dimension out.
  const bool batched = weight_ != nullptr;
  const auto describe = [&](const Port& port, auto& tensor) {
    tensor.set_name(port.name);
    tensor.set_data_type(InferenceTypeOf(dtype_).in_config);
    if (!batched) tensor.add_dims(-1);
    tensor.add_dims(port.columns);
  };
  config.set_name(name_);
  config.set_platform(kPlatform);
  config.set_max_batch_size(batched ? std::numeric_limits<int32_t>::max() : 0);
  for (const Port& input : inputs_) describe(input, *config.add_input());
  describe(output_, *config.add_output());
}

absl::StatusOr<v1::MatmulRequest> InferenceModel::ReadRequest(inference::ModelInferRequest& request) const {
  const int count = request.inputs_size();
  const bool raw = !request.raw_input_contents().empty();
  if (raw && request.raw_input_contents_size() != count)
    return Invalid("there are ", count, " inputs but ", request.raw_input_contents_size(),
                   " raw_input_contents");
  for (const auto& output : request.outputs()) {
    if (output.name() != output_.name)
      return Invalid("the model's output is ", output_.name, ", not ", Quoted(output.name()));
    if (output.parameters().contains("shared_memory_region") ||
        output.parameters().contains("classification"))
      return absl::UnimplementedError("shared memory and classification are not supported");
  }

  v1::MatmulRequest product;
  ABSL_RETURN_IF_ERROR(ReadParameters(request, product));
  for (const Port& port : inputs_) {
    const auto input =
        std::ranges::find_if(request.inputs(), [&](const auto& given) { return given.name() == port.name; });
    if (input == request.inputs().end() || count != std::ssize(inputs_))
      return Invalid("the model's ", weight_ != nullptr ? "one input is x" : "two inputs are a and b");
    std::string* bytes =
        raw ? request.mutable_raw_input_contents(static_cast<int>(input - request.inputs().begin()))
            : nullptr;
    v1::Operand& operand = port.name == "b" ? *product.mutable_b() : *product.mutable_a();
    ABSL_RETURN_IF_ERROR(WithContext(port.name, ReadInput(*input, bytes, *operand.mutable_tensor())));
  }
  if (weight_ != nullptr) {
    product.set_transpose_b(true);
    Refer(name_, *weight_, *product.mutable_b());
    if (bias_ != nullptr) Refer(absl::StrCat(name_, ".bias"), *bias_, *product.mutable_bias());
  }
  return product;
}

inference::ModelInferResponse InferenceModel::WriteResponse(std::string_view model_name, std::string_view id,
                                                            const v1::MatmulResponse& response) {
  inference::ModelInferResponse translated;
  translated.set_model_name(model_name);
  translated.set_model_version(kModelVersion);
  translated.set_id(id);
  WriteOutput(OutputName(model_name), response, translated);
  return translated;
}

}  // namespace gemmd
