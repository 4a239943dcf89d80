#include "server/server.h"

#include <cstdlib>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "server/allocator.h"

namespace gemmd {
namespace {

ServerOptions WithDefaultsFor(const DeviceInfo& device, ServerOptions options) {
  // The rest is for pools, kernels' code and, on the CPU, everything else on the machine.
  if (options.store_bytes == 0) options.store_bytes = device.memory_bytes / 100 * (device.is_gpu() ? 85 : 50);
  // About 15 seconds of BF16 on an H100, or an hour on a few cores.
  if (options.request_flops == 0) options.request_flops = device.is_gpu() ? 1e16 : 5e14;
  if (options.hang_limit == absl::ZeroDuration())
    options.hang_limit = absl::Seconds(device.is_gpu() ? 30 : 600);
  return options;
}

absl::StatusOr<Registry> MakeRegistry(Device& device, const ServerOptions& options) {
  return Registry::Create(device, options.disabled_kernels,
                          options.more_kernels ? options.more_kernels() : KernelMaker::result_type());
}

absl::Status CannotListen(std::string_view flag, const Address& address) {
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", address.ToString(), " (", flag,
                   "): the port is in use or reserved, or the host is not this machine"));
}

}  // namespace

Server::Server(ServerOptions options, Security security, std::unique_ptr<Resources> resources,
               Registry registry)
    : options_(std::move(options)),
      security_(std::move(security)),
      resources_(std::move(resources)),
      registry_(std::move(registry)) {}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& given) {
  PollOnOwnThreads();
  FitAllocatorToCores(static_cast<int>(std::thread::hardware_concurrency()));
  ABSL_ASSIGN_OR_RETURN(const Address address, Address::Parse(given.listen));
  ABSL_RETURN_IF_ERROR(CheckExposure(address, given.security));
  ABSL_ASSIGN_OR_RETURN(Security security, Security::Create(given.security));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, OpenDevice(given.device));
  const ServerOptions options = WithDefaultsFor(device->info(), given);
  ABSL_ASSIGN_OR_RETURN(Registry registry, MakeRegistry(*device, options));
  auto resources = std::make_unique<Resources>(std::move(device), options.queue_bytes, options.store_bytes);
  std::unique_ptr<Server> server(
      new Server(options, std::move(security), std::move(resources), std::move(registry)));

  Server& self = *server;
  ABSL_ASSIGN_OR_RETURN(
      self.engine_,
      Engine::Create(*self.resources_,
                     {.streams = options.streams,
                      .on_batch = [&self](const BatchWork& work) { self.metrics_.CountBatch(work); },
                      .on_device_lost = [&self](const absl::Status& loss) { self.watchdog_.Report(loss); }}));
  ABSL_RETURN_IF_ERROR(self.ServeHttp());
  GiveBackFreedMemory();
  if (options.preload) ABSL_RETURN_IF_ERROR(options.preload(*self.resources_, self.store_));
  GiveBackFreedMemory();
  self.grpc_ =
      GrpcServer::Start({*self.resources_, self.registry_, self.planner_, self.store_, *self.engine_,
                         self.metrics_, self.gate_},
                        address, self.security_.MakeCredentials([&self] {
                          self.metrics_.CountRequest(Method::kAny, absl::StatusCode::kUnauthenticated);
                        }));
  if (self.grpc_ == nullptr) return CannotListen("--listen", address);
  self.address_ = {address.host, self.grpc_->port()};
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Stream> probe, self.resources_->device->CreateStream());
  self.housekeeper_ = std::jthread([&self, probe = std::move(probe)] { self.KeepHouse(*probe); });
  self.gate_.Enter(CallGate::Phase::kReady);
  return server;
}

Server::~Server() {
  if (!gate_.Drain(absl::Now() + options_.drain_limit)) {
    LOG(WARNING) << "cancelling the calls that are still open after " << options_.drain_limit
                 << " (--drain-seconds)";
  }
  stopped_.Notify();
}

std::string Server::Greeting() const {
  const DeviceInfo& device = resources_->device->info();
  return absl::StrCat(
      "gemmd is serving ", device.id, " (", device.name, ") on ", address_.ToString(),
      http_ != nullptr ? ", with metrics at http://" + http_->address().ToString() + "/metrics" : "");
}

absl::Status Server::ServeHttp() {
  if (options_.metrics_listen == "none") return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const Address address, Address::Parse(options_.metrics_listen));
  const auto page = [this] {
    return metrics_.Page(
        {.ready = gate_.ready(), .waiting_requests = engine_->waiting(), .stored_tensors = store_.size()});
  };
  http_ = HttpServer::Start(address, {.metrics = page,
                                      .live = [this] { return !watchdog_.lost(); },
                                      .ready = [this] { return gate_.ready(); }});
  return http_ != nullptr ? absl::OkStatus() : CannotListen("--metrics-listen", address);
}

void Server::Rest() {
  // A GPU's pools are kept, since filling them again would take the next request milliseconds.
  if (!resources_->device->info().is_gpu()) {
    resources_->device_pool.Trim(0);
    resources_->pinned_pool.Trim(0);
  }
  GiveBackFreedMemory();
}

void Server::KeepHouse(Stream& probe) {
  constexpr int kTicksInASecond = 4;
  absl::Duration busy;
  for (int64_t idle_ticks = 0;
       !stopped_.WaitForNotificationWithTimeout(absl::Seconds(1) / kTicksInASecond);) {
    const absl::Duration was_busy = std::exchange(busy, resources_->activity.busy());
    idle_ticks = busy == was_busy ? idle_ticks + 1 : 0;
    if (idle_ticks > 0 && idle_ticks % kTicksInASecond == 0) Rest();
    store_.Expire();
    gate_.Sweep();
    security_.Reload();
    // An upload can poison the context too, and a GPU can fail while it is idle.
    if (const absl::Status status = probe.Synchronize(); absl::IsUnavailable(status))
      watchdog_.Report(status);
  }
}

// Threads may be stuck in the driver, so nothing is destroyed. Calls that are still open fail as their
// connections close.
void Server::Abandon(const absl::Status& loss) {
  LOG(ERROR) << "the device is lost: " << loss.message();
  // Telling a stream takes its lock, which a stuck thread may hold.
  std::thread([this] { gate_.Enter(CallGate::Phase::kDraining); }).detach();
  absl::SleepFor(absl::Seconds(1));  // For answers and health to reach their callers.
  std::_Exit(1);
}

}  // namespace gemmd
