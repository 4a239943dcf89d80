// Puts the parts together and serves them.
#pragma once

#include <prometheus/exposer.h>

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "server/address.h"
#include "server/rpc/grpc_server.h"

namespace gemmd {

struct ServerOptions {
  std::string listen = "127.0.0.1:50051";
  std::string metrics_listen = "127.0.0.1:9464";  // Or "none".
  std::string device = "auto";
  std::vector<std::string> disabled_kernels;  // By the start of their names.
  bool insecure = false;
  int streams = 4;  // For short batches, and as many again for long ones.
  int64_t queue_bytes = kGiB;
  int64_t store_bytes = 0;  // 0 for a share of the device's memory.
  absl::Duration stall_limit = absl::Seconds(30);
  absl::Duration drain_limit = absl::Seconds(20);
  // Fills the store. The server is not ready until it returns, and an error ends the start.
  std::function<absl::Status(Resources&, TensorStore&)> preload;
  std::function<void(const absl::Status&)> on_device_lost = [](const absl::Status&) {};
};

class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);

  // Turns health off, refuses new work, and answers what was accepted within the drain limit.
  ~Server();

  const Address& address() const { return address_; }
  const std::optional<Address>& metrics_address() const { return metrics_address_; }
  const DeviceInfo& device() const { return resources_->device->info(); }

 private:
  Server(const ServerOptions& options, std::unique_ptr<Resources> resources, Registry registry);

  absl::Status ServeMetrics();

  const ServerOptions options_;
  Address address_;
  std::optional<Address> metrics_address_;

  // Each of these may use the ones above it.
  const std::unique_ptr<Resources> resources_;
  const Registry registry_;
  Planner planner_{registry_};
  TensorStore store_{absl::Clock::GetRealClock()};
  const std::shared_ptr<Metrics> metrics_ = std::make_shared<Metrics>(*resources_, registry_);
  CallGate gate_{*metrics_, absl::Clock::GetRealClock()};
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  std::unique_ptr<GrpcServer> grpc_;
  absl::Notification stopped_;
  std::jthread housekeeper_;
};

}  // namespace gemmd
