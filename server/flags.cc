#include "server/flags.h"

#include <CLI/CLI.hpp>

#include "tensor/checkpoint/flags.h"

namespace gemmd {
namespace {

CLI::Option* AddSeconds(CLI::App& app, const char* flag, absl::Duration& value, const char* help,
                        double least = 0) {
  return app
      .add_option_function<double>(
          flag, [&value](double seconds) { value = absl::Seconds(seconds); }, help)
      ->default_str(absl::StrCat(absl::ToDoubleSeconds(value)))
      ->type_name("SECONDS")
      ->check(CLI::Range(least, 1e6).description(""));
}

void AddSize(CLI::App& app, const char* flag, int64_t& value, const char* help, int64_t least) {
  app.add_option(flag, value, help)
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true))
      ->type_name("SIZE")
      ->check(CLI::Range(least, kMaxElements).description(""));
}

void DeclareBasics(CLI::App& app, Flags& flags) {
  ServerOptions& options = flags.server;
  app.add_option("--listen", options.listen, "HOST:PORT for gRPC; port 0 takes any free one");
  app.add_option("--metrics-listen", options.metrics_listen,
                 "HOST:PORT for /metrics, /livez and /readyz, or none");
  app.add_option("--device", options.device,
                 "auto, cpu, cuda or cuda:N; auto takes the CPU only if there is no GPU");
  app.add_option("--disable-kernels", options.disabled_kernels,
                 "Leave out kernels whose names start with one of these, such as sm90")
      ->delimiter(',');
  app.add_option("--streams", options.streams, "Short batches that can run at once, and as many long ones")
      ->check(CLI::Range(1, 64));
  app.add_option_function<std::string>(
         "--log-format",
         [&](const std::string& name) {
           flags.log_format = name == "json" ? LogFormat::kJson : LogFormat::kText;
         },
         "Of standard error")
      ->check(CLI::IsMember({"text", "json"}))
      ->default_str("text");
}

void DeclareSecurity(CLI::App& app, SecurityOptions& options) {
  const auto add_file = [&](const char* flag, std::optional<std::string>& path, const char* help) {
    const auto set = [&path](const std::string& given) { path = given; };
    return app.add_option_function<std::string>(flag, set, help)->type_name("FILE");
  };
  CLI::Option* certificate =
      add_file("--tls-cert", options.certificate_path, "Serve TLS with this PEM certificate chain");
  certificate->needs(add_file("--tls-key", options.key_path, "Its PEM private key")->needs(certificate));
  add_file("--tls-client-ca", options.client_ca_path,
           "Require client certificates that one of these PEM authorities signed")
      ->needs(certificate);
  add_file("--tokens", options.tokens_path,
           R"(Require a token from this file's lines, "compute TOKEN" or "write TOKEN")");
  app.add_flag("--insecure", options.insecure, "Let other machines call without a token or a certificate");
}

void DeclareLimits(CLI::App& app, ServerOptions& options) {
  AddSize(app, "--queue-bytes", options.queue_bytes,
          "For open requests' inline operands and results, such as 512MiB", kMiB);
  AddSize(app, "--store-bytes", options.store_bytes,
          "For stored tensors; 0 is 85% of a GPU's memory, or half the host's", 0);
  app.add_option("--request-flops", options.request_flops,
                 "Operations in one request; 0 is 1e16 on a GPU, or 5e14 on the CPU")
      ->check(CLI::Range(0.0, 1e30).description(""));
  app.add_option("--open-streams", options.calls.open_streams, "Open calls to MatmulStream")
      ->check(CLI::Range(1, 1 << 24).description(""));
  AddSeconds(app, "--stall-seconds", options.calls.stall,
             "Cancel a call whose peer holds up a transfer for this long", 0.001);
  AddSeconds(app, "--hang-seconds", options.hang_limit,
             "End the process if a kernel runs for this long; 0 is 30 on a GPU, or 600 on the CPU");
}

void DeclareReplicas(CLI::App& app, Flags& flags) {
  AddSeconds(app, "--drain-delay-seconds", flags.drain_delay,
             "After SIGTERM, serve this long while not ready");
  AddSeconds(app, "--drain-seconds", flags.server.drain_limit, "Then give accepted requests this long");
  AddSeconds(app, "--connection-age-seconds", flags.server.calls.age,
             "End connections and streams this old, so that new replicas get traffic; 0 is never");
}

void DeclareWeights(CLI::App& app, Flags& flags) {
  CLI::Option* path =
      app.add_option(
             "--weights", flags.weights_path,
             "Load a .npy or .safetensors file, or a folder of them such as a model's, before serving")
          ->type_name("PATH");
  for (CLI::Option* flag : AddCheckpointFlags(app, flags.weights)) flag->needs(path)->default_str("");
}

}  // namespace

std::optional<int> ParseFlags(int argc, char** argv, Flags& flags) {
  CLI::App app("gemmd multiplies matrices on a GPU for gRPC clients.");
  app.set_version_flag("--version", GEMMD_VERSION);
  CLI::OptionDefaults& defaults = *app.option_defaults()->always_capture_default();
  DeclareBasics(app, flags);
  defaults.group("WEIGHTS");
  DeclareWeights(app, flags);
  defaults.group("SECURITY (files are read again when they change)");
  DeclareSecurity(app, flags.server.security);
  defaults.group("LIMITS");
  DeclareLimits(app, flags.server);
  defaults.group("AMONG REPLICAS");
  DeclareReplicas(app, flags);
  CLI11_PARSE(app, argc, argv);
  return std::nullopt;
}

}  // namespace gemmd
