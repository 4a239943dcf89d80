#include "client/cli/command.h"

#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gemmd::cli {
namespace {

template <typename T>
void AddChoice(CLI::App& flags, const std::string& name, T& value, const std::map<std::string, T>& choices,
               const std::string& help) {
  flags
      .add_option_function<std::string>(
          name, [&value, choices](const std::string& choice) { value = choices.at(choice); }, help)
      ->check(CLI::IsMember(choices))
      ->type_name("");
}

}  // namespace

void AddTypeOption(CLI::App& flags, const std::string& name, std::optional<DType>& dtype,
                   const std::string& help) {
  flags
      .add_option_function<std::string>(
          name, [&dtype](const std::string& text) { dtype = ParseDType(text).value(); }, help)
      ->check([](const std::string& text) { return std::string(ParseDType(text).status().message()); })
      ->type_name("TYPE");
}

void AddProductOptions(CLI::App& flags, MatmulCall& call) {
  MatmulOptions& options = call.options;
  flags.add_option("--alpha", options.alpha, "Multiplies the product");
  AddChoice(flags, "--activation", options.activation,
            {{"relu", Activation::kRelu},
             {"gelu", Activation::kGelu},
             {"gelu_tanh", Activation::kGeluTanh},
             {"silu", Activation::kSilu}},
            "Applied last");
  AddChoice(flags, "--precision", options.precision,
            {{"default", Precision::kDefault}, {"fast", Precision::kFast}}, "fast trades accuracy for speed");
  AddTypeOption(flags, "--out-dtype", options.out_dtype,
                "The result's type: float64, float32, float16, bfloat16 or int32");
  flags.add_flag("--quantize-activations", options.quantize_activations,
                 "Round each row of A to FP8 first; W4A8 on an int4 weight");
  flags.add_option("--kernel", call.kernel, "Run this kernel; `gemmctl info` lists them");
  flags.add_option("--priority", call.priority, "Higher starts first");
}

std::string ToString(const Timing& timing) {
  return absl::StrJoin(kTimingStages, ", ", [&](std::string* out, const auto& stage) {
    absl::StrAppendFormat(out, "%s %.1f us", stage.first, absl::ToDoubleMicroseconds(timing.*stage.second));
  });
}

void Print(const StoredTensor& tensor) {
  absl::PrintF("%s\t%s\t%s\t%s\n", tensor.name, tensor.spec.ToString(), HumanBytes(tensor.memory_bytes),
               tensor.digest);
}

}  // namespace gemmd::cli
