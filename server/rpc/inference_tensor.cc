#include "server/rpc/inference_tensor.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "proto/wire.h"

namespace gemmd {
namespace {

using inference::InferParameter;

constexpr std::array<InferenceType, 6> kTypes = {{{DType::kFloat64, "FP64", inference::TYPE_FP64},
                                                  {DType::kFloat32, "FP32", inference::TYPE_FP32},
                                                  {DType::kFloat16, "FP16", inference::TYPE_FP16},
                                                  {DType::kBFloat16, "BF16", inference::TYPE_BF16},
                                                  {DType::kInt32, "INT32", inference::TYPE_INT32},
                                                  {DType::kInt8, "INT8", inference::TYPE_INT8}}};

absl::StatusOr<DType> ParseType(std::string_view name) {
  if (const auto* type = std::ranges::find(kTypes, name, &InferenceType::name); type != kTypes.end())
    return type->dtype;
  const auto append_name = [](std::string* out, const InferenceType& type) { out->append(type.name); };
  return Invalid("the type ", Quoted(name), " is not one of ", absl::StrJoin(kTypes, ", ", append_name));
}

std::vector<double> Numbers(const inference::InferTensorContents& contents, DType dtype) {
  if (dtype == DType::kFloat64) return {contents.fp64_contents().begin(), contents.fp64_contents().end()};
  if (dtype == DType::kFloat32) return {contents.fp32_contents().begin(), contents.fp32_contents().end()};
  return {contents.int_contents().begin(), contents.int_contents().end()};
}

// One of gemmd's enum values, from its name in lower case without the `prefix`.
template <typename Enum>
absl::StatusOr<Enum> ParseEnum(std::string_view prefix, const InferParameter& value) {
  const std::string name = absl::StrCat(prefix, absl::AsciiStrToUpper(value.string_param()));
  const auto* found = google::protobuf::GetEnumDescriptor<Enum>()->FindValueByName(name);
  if (found == nullptr) return Invalid(Quoted(value.string_param()), " is not one of its values");
  return static_cast<Enum>(found->number());
}

absl::Status ReadParameter(std::string_view name, const InferParameter& value, v1::MatmulRequest& product) {
  const auto whole = static_cast<double>(value.int64_param()) + static_cast<double>(value.uint64_param());
  const bool is_whole = value.has_int64_param() || value.has_uint64_param();
  if (name == "activation" && value.has_string_param()) {
    ABSL_ASSIGN_OR_RETURN(const auto activation, ParseEnum<v1::Activation>("ACTIVATION_", value));
    product.set_activation(activation);
  } else if (name == "precision" && value.has_string_param()) {
    ABSL_ASSIGN_OR_RETURN(const auto precision, ParseEnum<v1::Precision>("PRECISION_", value));
    product.set_precision(precision);
  } else if (name == "out_dtype" && value.has_string_param()) {
    ABSL_ASSIGN_OR_RETURN(const DType dtype, ParseType(value.string_param()));
    product.set_out_dtype(wire::Encode(dtype));
  } else if (name == "quantize_activations" && value.has_bool_param()) {
    product.set_quantize_activations(value.bool_param());
  } else if (name == "kernel" && value.has_string_param()) {
    product.set_kernel(value.string_param());
  } else if (name == "priority" && is_whole) {
    // In Triton, 1 is the highest, and 0 leaves it at the default.
    product.set_priority(whole >= 1 ? static_cast<int32_t>(1 - std::min(whole, 1e9)) : 0);
  } else if (name == "timeout" && is_whole) {
    product.set_timeout_seconds(whole / 1e6);
  } else {
    return Invalid(
        "no parameter has this name and type; there are activation, precision, out_dtype and kernel "
        "(strings), "
        "quantize_activations (bool), and priority and timeout (integers)");
  }
  return absl::OkStatus();
}

}  // namespace

const InferenceType& InferenceTypeOf(DType dtype) {
  return *std::ranges::find(kTypes, dtype, &InferenceType::dtype);
}

absl::Status ReadInput(const inference::ModelInferRequest::InferInputTensor& input, std::string* raw,
                       v1::Tensor& tensor) {
  if (input.parameters().contains("shared_memory_region"))
    return absl::UnimplementedError("shared memory is not supported");
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ParseType(input.datatype()));
  tensor.set_dtype(wire::Encode(dtype));
  *tensor.mutable_shape() = input.shape();
  if (raw != nullptr) {
    if (input.has_contents()) return Invalid("it has both contents and raw_input_contents");
    tensor.set_data(absl::Cord(std::move(*raw)));
    return absl::OkStatus();
  }
  if (Bits(dtype) == 16) return Invalid(input.datatype(), " travels only in raw_input_contents");
  ABSL_ASSIGN_OR_RETURN(const TensorSpec spec, wire::DecodeHeader(tensor));
  ABSL_ASSIGN_OR_RETURN(const Tensor whole,
                        Tensor::FromValues(dtype, spec.shape, Numbers(input.contents(), dtype)));
  wire::Encode(whole, tensor);
  return absl::OkStatus();
}

absl::Status ReadParameters(const inference::ModelInferRequest& request, v1::MatmulRequest& product) {
  for (const auto& [name, value] : request.parameters()) {
    if (name.starts_with("triton_") || name.starts_with("sequence_"))
      continue;  // Tools set these by themselves.
    if (const absl::Status status = ReadParameter(name, value, product); !status.ok())
      return WithContext(absl::StrCat("parameter ", Quoted(name)), status);
  }
  return absl::OkStatus();
}

void WriteOutput(std::string_view name, const v1::MatmulResponse& product,
                 inference::ModelInferResponse& response) {
  const v1::Tensor& result = product.result();
  inference::ModelInferResponse::InferOutputTensor& output = *response.add_outputs();
  output.set_name(name);
  output.set_datatype(InferenceTypeOf(wire::DecodeHeader(result)->dtype).name);
  *output.mutable_shape() = result.shape();
  absl::CopyCordToString(result.data(), response.add_raw_output_contents());

  auto& parameters = *response.mutable_parameters();
  const Timing timing = wire::Decode(product.timing());
  for (const auto& [stage_name, stage] : kTimingStages)
    parameters[absl::StrCat(stage_name, "_us")].set_double_param(absl::ToDoubleMicroseconds(timing.*stage));
  parameters["kernel"].set_string_param(product.kernel());
  parameters["device"].set_string_param(product.device());
  parameters["batch_size"].set_int64_param(product.batch_size());
}

}  // namespace gemmd
