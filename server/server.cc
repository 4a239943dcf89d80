#include "server/server.h"

#include <exception>
#include <utility>

#include "absl/status/status_macros.h"

namespace gemmd {
namespace {

// The rest is for pools, kernels' code and, on the CPU, everything else on the machine.
int64_t DefaultStoreBytes(const DeviceInfo& device) {
  return device.memory_bytes / 100 * (device.is_gpu() ? 85 : 50);
}

absl::Status CannotListen(std::string_view flag, const Address& address) {
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", address.ToString(), " (", flag,
                   "): the port is in use or reserved, or the host is not this machine"));
}

}  // namespace

Server::Server(const ServerOptions& options, std::unique_ptr<Resources> resources, Registry registry)
    : options_(options), resources_(std::move(resources)), registry_(std::move(registry)) {}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Address address, Address::Parse(options.listen));
  if (!address.IsLoopback() && !options.insecure) {
    return absl::FailedPreconditionError(
        absl::StrCat("other machines can reach ", options.listen,
                     ", and calls are neither encrypted nor authenticated; pass --insecure to allow that"));
  }
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, OpenDevice(options.device));
  ABSL_ASSIGN_OR_RETURN(Registry registry, Registry::Create(*device, options.disabled_kernels));
  const int64_t store_bytes =
      options.store_bytes > 0 ? options.store_bytes : DefaultStoreBytes(device->info());
  std::unique_ptr<Server> server(
      new Server(options, std::make_unique<Resources>(std::move(device), options.queue_bytes, store_bytes),
                 std::move(registry)));
  server->address_ = address;

  Server& self = *server;
  ABSL_ASSIGN_OR_RETURN(
      self.engine_,
      Engine::Create(*self.resources_, {.streams = options.streams,
                                        .on_batch = [&self](int jobs) { self.metrics_->CountBatch(jobs); },
                                        .on_device_lost = options.on_device_lost}));
  if (options.preload) ABSL_RETURN_IF_ERROR(options.preload(*self.resources_, self.store_));
  self.grpc_ = GrpcServer::Start({*self.resources_, self.registry_, self.planner_, self.store_, *self.engine_,
                                  *self.metrics_, self.gate_},
                                 address);
  if (self.grpc_ == nullptr) return CannotListen("--listen", address);
  self.address_.port = self.grpc_->port();
  ABSL_RETURN_IF_ERROR(self.ServeMetrics());
  self.housekeeper_ = std::jthread([&self] {
    while (!self.stopped_.WaitForNotificationWithTimeout(absl::Milliseconds(250))) {
      self.store_.Expire();
      self.gate_.CancelStalled(self.options_.stall_limit);
    }
  });
  return server;
}

Server::~Server() {
  gate_.Drain(absl::Now() + options_.drain_limit);
  stopped_.Notify();
}

absl::Status Server::ServeMetrics() {
  if (options_.metrics_listen == "none") return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(Address address, Address::Parse(options_.metrics_listen));
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(address.ToString());
  } catch (const std::exception&) {
    return CannotListen("--metrics-listen", address);
  }
  exposer_->RegisterCollectable(metrics_);
  address.port = exposer_->GetListeningPorts().front();
  metrics_address_ = address;
  return absl::OkStatus();
}

}  // namespace gemmd
