// The Open Inference Protocol (KServe v2), on the same engine as gemmd's own service.
#pragma once

#include "inference/inference.grpc.pb.h"
#include "server/rpc/backend.h"
#include "server/rpc/event_loop.h"

namespace gemmd {

class InferenceService final : public inference::GRPCInferenceService::WithRawMethod_ModelInfer<
                                   inference::GRPCInferenceService::Service> {
 public:
  explicit InferenceService(const Backend& backend) : backend_(backend) {}

  void ServeOn(EventLoop& loop);

  grpc::Status ServerLive(grpc::ServerContext* context, const inference::ServerLiveRequest* request,
                          inference::ServerLiveResponse* response) override;
  grpc::Status ServerReady(grpc::ServerContext* context, const inference::ServerReadyRequest* request,
                           inference::ServerReadyResponse* response) override;
  grpc::Status ModelReady(grpc::ServerContext* context, const inference::ModelReadyRequest* request,
                          inference::ModelReadyResponse* response) override;
  grpc::Status ServerMetadata(grpc::ServerContext* context, const inference::ServerMetadataRequest* request,
                              inference::ServerMetadataResponse* response) override;
  grpc::Status ModelMetadata(grpc::ServerContext* context, const inference::ModelMetadataRequest* request,
                             inference::ModelMetadataResponse* response) override;
  grpc::Status ModelConfig(grpc::ServerContext* context, const inference::ModelConfigRequest* request,
                           inference::ModelConfigResponse* response) override;
  grpc::Status RepositoryIndex(grpc::ServerContext* context, const inference::RepositoryIndexRequest* request,
                               inference::RepositoryIndexResponse* response) override;

 private:
  template <typename Request, typename Description>
  grpc::Status Describe(grpc::ServerContext& context, const Request& request, Description& description);

  const Backend& backend_;
};

}  // namespace gemmd
