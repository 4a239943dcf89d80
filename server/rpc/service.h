// gemmd.v1.MatmulService.
#pragma once

#include "gemmd/v1/matmul.grpc.pb.h"
#include "server/rpc/backend.h"
#include "server/rpc/event_loop.h"

namespace gemmd {

// Products run on an event loop. Transfers and the rest may wait on the device, and use gRPC's thread pool.
class MatmulService final : public v1::MatmulService::WithRawMethod_Matmul<
                                v1::MatmulService::WithRawMethod_MatmulStream<v1::MatmulService::Service>> {
 public:
  explicit MatmulService(const Backend& backend);

  void ServeOn(EventLoop& loop);

  grpc::Status GetTensor(grpc::ServerContext* context, const v1::GetTensorRequest* request,
                         grpc::ServerWriter<v1::GetTensorResponse>* writer) override;
  grpc::Status ListTensors(grpc::ServerContext* context, const v1::ListTensorsRequest* request,
                           v1::ListTensorsResponse* response) override;
  grpc::Status DeleteTensor(grpc::ServerContext* context, const v1::DeleteTensorRequest* request,
                            v1::DeleteTensorResponse* response) override;
  grpc::Status GetServerInfo(grpc::ServerContext* context, const v1::GetServerInfoRequest* request,
                             v1::GetServerInfoResponse* response) override;

 private:
  using PutCall = grpc::ServerReaderWriter<v1::PutTensorResponse, grpc::ByteBuffer>;

  grpc::Status Put(grpc::ServerContext* context, PutCall* stream);

  const Backend& backend_;
};

}  // namespace gemmd
