// gemmctl matmul.
#include <memory>
#include <variant>

#include "absl/strings/str_format.h"
#include "client/cli/command.h"
#include "tensor/files/npy.h"

namespace gemmd::cli {
namespace {

struct Flags {
  Operands<std::string> operands;
  std::string output;
  MatmulCall call;
};

using Input = std::variant<FileArray, StoredTensor>;

absl::StatusOr<Input> Open(const std::string& operand, const Client& client) {
  if (operand.starts_with('@')) return client.Find(operand.substr(1));
  if (std::error_code error; !std::filesystem::exists(operand, error) && client.Find(operand).ok()) {
    return absl::NotFoundError(
        absl::StrCat("there is no file ", Quoted(operand), "; put @ before the name of a stored tensor"));
  }
  return OpenNpy(operand);
}

void PrintCorner(const Tensor& tensor) {
  constexpr int64_t kShown = 8;
  const TensorSpec& spec = tensor.spec();
  const TensorSpec shown{spec.dtype, {std::min(spec.columns(), kShown)}};
  for (int64_t row = 0; row < std::min(spec.rows(), kShown); ++row) {
    const absl::Cord bytes =
        tensor.part(Part::kValues).Subcord(ByteCount(spec.dtype, row * spec.columns()), shown.TotalBytes());
    for (double value : Tensor::Create(shown, {bytes})->Values())
      absl::PrintF(" %12.*g", IsFloat(spec.dtype) ? 6 : 10, value);
    absl::PrintF("%s\n", spec.columns() > kShown ? " ..." : "");
  }
  if (spec.rows() > kShown) absl::PrintF(" ... (-o saves all of it)\n");
}

absl::Status Multiply(const Flags& flags, const Connector& connect) {
  ABSL_ASSIGN_OR_RETURN(const Client client, connect());
  ABSL_ASSIGN_OR_RETURN(const Operands<Input> inputs,
                        flags.operands.TryMap([&](const std::string& name) { return Open(name, client); }));
  const Operands<Argument> arguments = inputs.Map(
      [](const Input& input) { return std::visit([](const auto& held) { return Argument(held); }, input); });
  MatmulCall call = flags.call;
  call.c = arguments.c;
  call.bias = arguments.bias;
  ABSL_ASSIGN_OR_RETURN(MatmulResult result, client.Matmul(arguments.a, arguments.b, call));

  const TensorSpec spec = result.tensor.spec();
  if (flags.output.empty()) {
    PrintCorner(result.tensor);
  } else {
    if (!NpyHolds(spec)) {
      ABSL_ASSIGN_OR_RETURN(result.tensor,
                            Tensor::FromValues(DType::kFloat32, spec.shape, result.tensor.Values()));
    }
    ABSL_RETURN_IF_ERROR(WriteNpy(flags.output, result.tensor));
  }
  absl::FPrintF(stderr, "%s from %s on %s, in a batch of %d: %s\n", spec.ToString(), result.kernel,
                result.device, result.batch_size, ToString(result.timing));
  return absl::OkStatus();
}

}  // namespace

Command AddMatmul(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  MatmulOptions& options = flags->call.options;
  CLI::App* command = app.add_subcommand("matmul", "Compute activation(alpha * A @ B + beta * C + bias)");
  command->footer("Each operand is a .npy file, or @NAME for a stored tensor.");
  command->add_option("A", flags->operands.a, "[..., M, K]")->required();
  command->add_option("B", flags->operands.b, "[..., K, N]")->required();
  command
      ->add_option("-o,--output", flags->output,
                   "Save the result as .npy (bfloat16 as float32), instead of printing its corner")
      ->type_name("FILE");
  command->add_flag("--transpose-a", options.transpose_a, "A is [..., K, M]");
  command->add_flag("--transpose-b", options.transpose_b, "B is [..., N, K], like a linear layer's weight");
  command->add_option("--bias", flags->operands.bias, "[N], added to each row");
  CLI::Option* c = command->add_option("--c", flags->operands.c, "C, with the result's shape");
  command->add_option("--beta", options.beta, "Multiplies C")->needs(c);
  AddProductOptions(*command, flags->call);
  return {command, [flags](const Connector& connect) { return Multiply(*flags, connect); }};
}

}  // namespace gemmd::cli
