// gemmd, the server.
#include <semaphore.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <csignal>
#include <iostream>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log.h"
#include "server/server.h"

namespace gemmd {
namespace {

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

int Serve(ServerOptions options) {
  std::atomic<bool> device_lost = false;
  options.on_device_lost = [&](const absl::Status& status) {
    LOG(ERROR) << "The device is lost: " << status.message();
    device_lost = true;
    kill(getpid(), SIGTERM);
  };
  // Libraries start threads as they load, too early to inherit a signal mask, so a handler passes signals on.
  static sem_t stop;
  sem_init(&stop, 0, 0);
  for (int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { sem_post(&stop); });

  absl::StatusOr<std::unique_ptr<Server>> started = Server::Start(options);
  if (!started.ok()) {
    std::cerr << "gemmd: " << started.status().message() << '\n';
    return 1;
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
  gemmd::DeclareFlags(app, options);
  CLI11_PARSE(app, argc, argv);
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kWarning);
  return gemmd::Serve(options);
}
