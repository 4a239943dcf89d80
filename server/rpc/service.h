// gemmd.v1.MatmulService.
#pragma once

#include "gemmd/v1/matmul.grpc.pb.h"
#include "server/rpc/backend.h"
#include "server/rpc/event_loop.h"

namespace gemmd {

// Products run on an event loop. Transfers and the rest may wait on the device, and use gRPC's thread pool.
class MatmulService final : public v1::MatmulService::WithAsyncMethod_Matmul<
                                v1::MatmulService::WithAsyncMethod_MatmulStream<v1::MatmulService::Service>> {
 public:
  // Transfers hold a thread each. The pool has more, so that the other calls are never locked out.
  static constexpr int kMostTransfers = 256;

  explicit MatmulService(const Backend& backend) : backend_(backend) {}

  void ServeOn(EventLoop& loop);

  grpc::Status PutTensor(grpc::ServerContext* context, grpc::ServerReader<v1::PutTensorRequest>* reader,
                         v1::PutTensorResponse* response) override;
  grpc::Status GetTensor(grpc::ServerContext* context, const v1::GetTensorRequest* request,
                         grpc::ServerWriter<v1::GetTensorResponse>* writer) override;
  grpc::Status ListTensors(grpc::ServerContext* context, const v1::ListTensorsRequest* request,
                           v1::ListTensorsResponse* response) override;
  grpc::Status DeleteTensor(grpc::ServerContext* context, const v1::DeleteTensorRequest* request,
                            v1::DeleteTensorResponse* response) override;
  grpc::Status GetServerInfo(grpc::ServerContext* context, const v1::GetServerInfoRequest* request,
                             v1::GetServerInfoResponse* response) override;

 private:
  grpc::Status ServeTransfer(Method method, grpc::ServerContext& context,
                             absl::FunctionRef<absl::Status(CallGate::Call&)> body);

  const Backend& backend_;
  std::atomic<int> transfers_ = 0;
};

}  // namespace gemmd
