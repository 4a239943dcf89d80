#include "client/cli/command.h"

#include <cstdlib>
#include <fstream>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cpp/credentials.h"
#include "tensor/checkpoint/flags.h"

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

absl::StatusOr<std::vector<Connector>> Connector::Replicas() const {
  ABSL_ASSIGN_OR_RETURN(const ServiceAddress parsed, ServiceAddress::Parse(address));
  // Each is held to the same terms as the whole.
  Connector replica = *this;
  replica.options.tls = UsesTls(parsed, options);
  if (options.server_name.empty()) replica.options.server_name = parsed.authority();
  std::vector<Connector> replicas;
  for (const std::string& each : parsed.Replicas()) replicas.emplace_back(replica).address = each;
  return replicas;
}

void AddConnectionOptions(CLI::App& flags, Connector& connector) {
  ClientOptions& options = connector.options;
  flags
      .add_option("--server", connector.address, "The server's address, or its replicas' with commas between")
      ->type_name("HOST:PORT")
      ->envname("GEMMD_SERVER")
      ->capture_default_str();
  flags
      .add_option_function<double>(
          "--timeout", [&](double seconds) { options.timeout = absl::Seconds(seconds); },
          "Seconds to allow each call")
      ->check(CLI::Range(1e-6, 1e9).description(""));
  flags
      .add_option_function<double>(
          "--retry-seconds", [&](double seconds) { options.retry_for = absl::Seconds(seconds); },
          "How long a call may wait for a server that is away or busy")
      ->check(CLI::Range(0.0, 1e9).description(""))
      ->default_str(absl::StrCat(absl::ToDoubleSeconds(options.retry_for)));
  flags.add_flag("--tls", options.tls, "Use TLS. --ca and --cert imply it, and so does a token off loopback");
  flags
      .add_option("--ca", options.ca,
                  "Who signed the server's certificate; the system's authorities by default")
      ->type_name("FILE");
  flags.add_option("--cert", options.cert, "This client's certificate")->type_name("FILE");
  flags.add_option("--key", options.key, "The certificate's private key")->type_name("FILE");
  flags
      .add_option("--server-name", options.server_name,
                  "What the server's certificate must name; the first host in --server by default")
      ->type_name("HOST");

  // No flag takes the token itself, which would show in the list of processes.
  if (const char* token = std::getenv("GEMMD_TOKEN")) options.token = token;
  flags
      .add_option_function<std::string>(
          "--token-file",
          [&](const std::string& path) {
            if (!std::getline(std::ifstream(path), options.token, '\0'))
              throw CLI::ValidationError("--token-file", Quoted(path) + " is missing, empty or unreadable");
          },
          "Holds the token; $GEMMD_TOKEN by default")
      ->type_name("FILE");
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
  AddDTypeOption(flags, "--out-dtype", options.out_dtype,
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
