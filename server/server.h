// Puts the parts together and serves them.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "server/address.h"
#include "server/rpc/grpc_server.h"
#include "server/security/security.h"
#include "server/telemetry/http_server.h"
#include "server/watchdog.h"

namespace gemmd {

using KernelMaker = std::function<std::vector<std::unique_ptr<Kernel>>()>;

struct ServerOptions {
  std::string listen = "127.0.0.1:50051";
  std::string metrics_listen = "127.0.0.1:9464";  // Or "none".
  SecurityOptions security;

  std::string device = "auto";
  std::vector<std::string> disabled_kernels;  // By the start of their names.
  KernelMaker more_kernels;                   // May be null.
  int streams = 4;                            // For short batches, and as many again for long ones.

  // For those that are 0, the device decides.
  int64_t queue_bytes = kGiB;
  int64_t store_bytes = 0;
  double request_flops = 0;
  CallLimits calls;
  absl::Duration hang_limit;
  absl::Duration drain_limit = absl::Seconds(20);

  // Fills the store. The server is not ready until it returns, and an error ends the start.
  std::function<absl::Status(Resources&, TensorStore&)> preload;
};

// If its device is lost, it turns health off, fails the open calls, and ends the process with status 1.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);

  // Turns readiness off, refuses new work, and answers what was accepted within the drain limit.
  ~Server();

  // Turns readiness off, and goes on serving.
  void Leave() { gate_.Enter(CallGate::Phase::kLeaving); }

  // The device and the addresses, in a line that scripts may read.
  std::string Greeting() const;

 private:
  Server(ServerOptions options, Security security, std::unique_ptr<Resources> resources, Registry registry);

  absl::Status ServeHttp();
  void Rest();
  void KeepHouse(Stream& probe);
  [[noreturn]] void Abandon(const absl::Status& loss);

  const ServerOptions options_;
  Address address_;

  // Each of these may use the ones above it.
  Security security_;
  const std::unique_ptr<Resources> resources_;
  const Registry registry_;
  Planner planner_{registry_, options_.request_flops};
  TensorStore store_{absl::Clock::GetRealClock()};
  Metrics metrics_{*resources_, registry_};
  CallGate gate_{options_.calls, security_.tokens(), metrics_, absl::Clock::GetRealClock()};
  Watchdog watchdog_{resources_->activity, options_.hang_limit,
                     [this](const absl::Status& loss) { Abandon(loss); }};
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<GrpcServer> grpc_;
  absl::Notification stopped_;
  std::jthread housekeeper_;
};

}  // namespace gemmd
