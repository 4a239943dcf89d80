#include "server/program.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <iostream>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "server/flags.h"
#include "server/weights/preload.h"

namespace gemmd {
namespace {

// Libraries start threads as they load, too early to inherit a signal mask, so a handler passes signals on.
sem_t signals;
std::atomic<bool> signalled = false;

void CatchSignals() {
  sem_init(&signals, 0, 0);
  for (int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, [](int) {
      signalled = true;
      sem_post(&signals);
    });
  }
  std::signal(SIGPIPE, SIG_IGN);  // Whoever read the log may have gone.
}

void AwaitSignal(absl::Time deadline) {
  const timespec end = absl::ToTimespec(deadline);
  while (sem_timedwait(&signals, &end) != 0 && errno == EINTR) {
  }
}

absl::StatusOr<std::unique_ptr<Server>> Start(const Flags& flags) {
  if (!flags.weights_path) return Server::Start(flags.server);
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(*flags.weights_path, flags.weights));
  LoadOptions loading{.program = "gemmd", .stop = signalled};
  if (flags.log_format != LogFormat::kText) loading.log = LogEvent;
  ServerOptions options = flags.server;
  options.preload = [&](Resources& resources, TensorStore& store) {
    return Preload(checkpoint, loading, resources, store);
  };
  return Server::Start(options);
}

int Serve(const Flags& flags) {
  CatchSignals();
  const absl::StatusOr<std::unique_ptr<Server>> server = Start(flags);
  if (absl::IsCancelled(server.status())) {
    LogEvent(server.status().message());
    return 0;
  }
  if (!server.ok()) {
    LOG(ERROR) << server.status().message();
    return 1;
  }
  if (flags.log_format == LogFormat::kText) {
    std::cout << (*server)->Greeting() << '\n' << std::flush;
  } else {
    LogEvent((*server)->Greeting());
  }

  AwaitSignal(absl::InfiniteFuture());
  (*server)->Leave();
  LogEvent("stopping");
  AwaitSignal(absl::Now() + flags.drain_delay);
  return 0;
}

}  // namespace

int RunServer(int argc, char** argv, KernelMaker more_kernels) {
  Flags flags{.server = {.more_kernels = std::move(more_kernels)}};
  if (const std::optional<int> status = ParseFlags(argc, argv, flags)) return *status;
  StartLog(flags.log_format);
  return Serve(flags);
}

}  // namespace gemmd
