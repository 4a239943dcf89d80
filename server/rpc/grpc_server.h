// Listens, and serves every gRPC service.
#pragma once

#include <grpcpp/server.h>

#include <list>
#include <memory>

#include "server/address.h"
#include "server/rpc/health.h"
#include "server/rpc/inference_service.h"
#include "server/rpc/service.h"

namespace gemmd {

class GrpcServer {
 public:
  // Null if it cannot listen. `backend`'s parts must outlive it.
  static std::unique_ptr<GrpcServer> Start(const Backend& backend, const Address& address,
                                           std::shared_ptr<grpc::ServerCredentials> credentials);

  // Cancels the calls that are still open, so drain the gate first.
  ~GrpcServer();

  int port() const { return port_; }

 private:
  explicit GrpcServer(const Backend& backend) : backend_(backend) {}

  const Backend backend_;
  MatmulService matmul_{backend_};
  InferenceService inference_{backend_};
  HealthService health_{backend_.gate};
  int port_ = 0;
  std::list<EventLoop> loops_;
  std::unique_ptr<grpc::Server> server_;  // It refers to the loops' queues.
};

}  // namespace gemmd
