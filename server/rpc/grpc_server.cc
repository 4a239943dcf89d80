#include "server/rpc/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>

#include <algorithm>
#include <thread>

#include "proto/wire.h"
#include "server/limits.h"

namespace gemmd {
namespace {

// More than transfers can take, so that the other calls are never locked out.
constexpr int kMostBlockingCalls = 4 * kMostTransfers;
constexpr absl::Duration kLastCalls = absl::Milliseconds(250);

}  // namespace

std::unique_ptr<GrpcServer> GrpcServer::Start(const Backend& backend, const Address& address,
                                              std::shared_ptr<grpc::ServerCredentials> credentials) {
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  // Messages are in gRPC's buffers before admission sees them, so those need a bound of their own.
  grpc::ResourceQuota quota;
  quota.Resize(2 * backend.resources.queue.limit_bytes() + kGiB).SetMaxThreads(kMostBlockingCalls);

  std::unique_ptr<GrpcServer> self(new GrpcServer(backend));
  grpc::ServerBuilder builder;
  builder.AddListeningPort(address.ToString(), std::move(credentials), &self->port_)
      .RegisterService(&self->matmul_)
      .RegisterService(&self->inference_)
      .RegisterService(&self->health_)
      .SetResourceQuota(quota)
      .SetMaxReceiveMessageSize(wire::kMessageBytes)
      .AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostCallsOnAConnection)
      .AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0)
      .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // Or a second server would silently share the port.
  if (const absl::Duration age = backend.gate.limits().age; age > absl::ZeroDuration())
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                               static_cast<int>(absl::ToInt64Milliseconds(age)));
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  for (int i = 0; i < std::clamp(cores, 2, 16); ++i) self->loops_.emplace_back(builder, backend.engine);
  self->server_ = builder.BuildAndStart();
  if (self->server_ == nullptr) return nullptr;

  for (EventLoop& loop : self->loops_) {
    self->matmul_.ServeOn(loop);
    self->inference_.ServeOn(loop);
    self->health_.ServeOn(loop);
    // Products on the CPU, or a small machine's other work, need the core more.
    loop.Start(/*lingers=*/backend.resources.device->info().is_gpu() && cores >= 4);
  }
  return self;
}

GrpcServer::~GrpcServer() {
  if (server_ == nullptr) return;
  // gRPC cancels calls that arrive as it shuts down. This lets those on their way get UNAVAILABLE instead,
  // which tells callers that another replica can take them.
  absl::SleepFor(kLastCalls);
  server_->Shutdown(absl::ToChronoTime(absl::Now() + kLastCalls));
  for (const EventLoop& loop : loops_) loop.AwaitCalls();
}

}  // namespace gemmd
