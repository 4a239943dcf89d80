// gRPC's standard health service. The library's own would start a second set of polling threads, and requests
// that they read would have to be handed to ours.
#pragma once

#include "grpc/health/v1/health.grpc.pb.h"
#include "server/rpc/backend.h"
#include "server/rpc/event_loop.h"

namespace gemmd {

// The server as a whole, named "", and each of its services are serving while the gate is ready.
class HealthService final
    : public grpc::health::v1::Health::WithAsyncMethod_Watch<grpc::health::v1::Health::Service> {
 public:
  explicit HealthService(CallGate& gate) : gate_(gate) {}

  void ServeOn(EventLoop& loop);

  grpc::Status Check(grpc::ServerContext* context, const grpc::health::v1::HealthCheckRequest* request,
                     grpc::health::v1::HealthCheckResponse* response) override;

 private:
  CallGate& gate_;
};

}  // namespace gemmd
