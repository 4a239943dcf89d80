// gemmd, the server.
#include <semaphore.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <csignal>
#include <iostream>
#include <optional>
#include <string>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "server/server.h"
#include "server/weights/preload.h"
#include "tensor/checkpoint/flags.h"

namespace gemmd {
namespace {

struct Weights {
  std::optional<std::string> path;
  CheckpointOptions options;
};

void DeclareFlags(CLI::App& app, Weights& weights) {
  constexpr const char* kGroup = "WEIGHTS";
  CLI::Option* path =
      app.add_option(
             "--weights", weights.path,
             "Load a .npy or .safetensors file, or a folder of them such as a model's, before serving")
          ->type_name("PATH")
          ->group(kGroup);
  for (CLI::Option* flag : AddCheckpointFlags(app, weights.options))
    flag->needs(path)->group(kGroup)->default_str("");
}

void DeclareFlags(CLI::App& app, ServerOptions& options) {
  const CLI::AsSizeValue size(/*kb_is_1000=*/true);
  app.set_version_flag("--version", GEMMD_VERSION);
  app.option_defaults()->always_capture_default();
  app.add_option("--listen", options.listen, "HOST:PORT for gRPC; port 0 takes any free one");
  app.add_option("--metrics-listen", options.metrics_listen, "HOST:PORT for Prometheus's /metrics, or none");
  app.add_option("--device", options.device,
                 "auto, cpu, cuda or cuda:N; auto takes the CPU only if there is no GPU");
  app.add_flag("--insecure", options.insecure,
               "Allow a --listen address that other machines can reach, in plain text");
  app.add_option("--disable-kernels", options.disabled_kernels,
                 "Leave out kernels whose names start with one of these, such as sm90")
      ->delimiter(',');
  app.add_option("--streams", options.streams, "Batches that can run at once")->check(CLI::Range(1, 64));
  app.add_option("--queue-bytes", options.queue_bytes,
                 "Limit on open requests' inline operands and results, such as 512MiB")
      ->transform(size)
      ->type_name("SIZE")
      ->check(CLI::Range(kMiB, kMaxElements).description(""));
  app.add_option("--store-bytes", options.store_bytes,
                 "Limit on stored tensors; 0 is 85% of a GPU's memory, or half the host's")
      ->transform(size)
      ->type_name("SIZE")
      ->check(CLI::Range(int64_t{0}, kMaxElements).description(""));
  app.add_option_function<double>(
         "--stall-seconds", [&](double seconds) { options.stall_limit = absl::Seconds(seconds); },
         "Cancel a call whose peer holds up a transfer for this long")
      ->default_str("30")
      ->check(CLI::Range(0.001, 1e6).description(""));
}

absl::StatusOr<std::unique_ptr<Server>> Start(ServerOptions options, const Weights& weights,
                                              const std::atomic<bool>& stopping) {
  if (!weights.path) return Server::Start(options);
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(*weights.path, weights.options));
  options.preload = [&](Resources& resources, TensorStore& store) {
    return Preload(checkpoint, resources, store, stopping);
  };
  return Server::Start(options);
}

int Serve(ServerOptions options, const Weights& weights) {
  std::atomic<bool> device_lost = false;
  options.on_device_lost = [&](const absl::Status& status) {
    LOG(ERROR) << "The device is lost: " << status.message();
    device_lost = true;
    kill(getpid(), SIGTERM);
  };
  // Libraries start threads as they load, too early to inherit a signal mask, so a handler passes signals on.
  static sem_t stop;
  static std::atomic<bool> stopping = false;
  sem_init(&stop, 0, 0);
  for (int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, [](int) {
      stopping = true;
      sem_post(&stop);
    });
  }

  absl::StatusOr<std::unique_ptr<Server>> started = Start(options, weights, stopping);
  if (!started.ok()) {
    std::cerr << "gemmd: " << started.status().message() << '\n';
    return absl::IsCancelled(started.status()) && !device_lost ? 0 : 1;
  }
  std::unique_ptr<Server> server = *std::move(started);
  std::cout << "gemmd is serving " << server->device().id << " (" << server->device().name << ") on "
            << server->address().ToString();
  if (const auto& metrics = server->metrics_address())
    std::cout << ", with metrics at http://" << metrics->ToString() << "/metrics";
  std::cout << '\n' << std::flush;

  while (sem_wait(&stop) != 0) {
  }
  server.reset();
  return device_lost ? 1 : 0;
}

}  // namespace
}  // namespace gemmd

int main(int argc, char** argv) {
  CLI::App app("gemmd multiplies matrices on a GPU for gRPC clients.");
  gemmd::ServerOptions options;
  gemmd::Weights weights;
  gemmd::DeclareFlags(app, options);
  gemmd::DeclareFlags(app, weights);
  CLI11_PARSE(app, argc, argv);
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kWarning);
  return gemmd::Serve(options, weights);
}
