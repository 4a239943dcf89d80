#include "server/rpc/inference_service.h"

#include <limits>

#include "server/limits.h"
#include "server/rpc/inference_model.h"
#include "server/rpc/unary_call.h"

namespace gemmd {
namespace {

struct InferProtocol {
  using Service = InferenceService;
  using Request = inference::ModelInferRequest;
  static constexpr Method kMethod = Method::kModelInfer;
  static constexpr auto kRequestCall = &Service::RequestModelInfer;

  absl::StatusOr<v1::MatmulRequest> Read(const Backend& backend, Request request) {
    if (request.id().size() > kLongestName)
      return Invalid("an id may have ", kLongestName, " bytes at most, not ", request.id().size());
    ABSL_ASSIGN_OR_RETURN(const InferenceModel model,
                          InferenceModel::Find(backend.store, request.model_name(), request.model_version()));
    model_name = request.model_name();
    id = request.id();
    return model.ReadRequest(request);
  }

  inference::ModelInferResponse Write(const v1::MatmulResponse& response) const {
    return InferenceModel::WriteResponse(model_name, id, response);
  }

  std::string model_name;
  std::string id;
};

}  // namespace

void InferenceService::ServeOn(EventLoop& loop) { loop.Serve<UnaryCall<InferProtocol>>(*this, backend_); }

grpc::Status InferenceService::ServerLive(grpc::ServerContext* /*context*/,
                                          const inference::ServerLiveRequest* /*request*/,
                                          inference::ServerLiveResponse* response) {
  response->set_live(true);
  return grpc::Status::OK;
}

grpc::Status InferenceService::ServerReady(grpc::ServerContext* /*context*/,
                                           const inference::ServerReadyRequest* /*request*/,
                                           inference::ServerReadyResponse* response) {
  response->set_ready(backend_.gate.ready());
  return grpc::Status::OK;
}

grpc::Status InferenceService::ModelReady(grpc::ServerContext* /*context*/,
                                          const inference::ModelReadyRequest* request,
                                          inference::ModelReadyResponse* response) {
  response->set_ready(backend_.gate.ready() &&
                      InferenceModel::Find(backend_.store, request->name(), request->version()).ok());
  return grpc::Status::OK;
}

grpc::Status InferenceService::ServerMetadata(grpc::ServerContext* context,
                                              const inference::ServerMetadataRequest* /*request*/,
                                              inference::ServerMetadataResponse* response) {
  return backend_.gate.Serve(Method::kModelInfo, *context, [&](CallGate::Call& /*call*/) {
    response->set_name("gemmd");
    response->set_version(GEMMD_VERSION);
    response->add_extensions("model_configuration");
    response->add_extensions("parameters");
    return absl::OkStatus();
  });
}

template <typename Request, typename Description>
grpc::Status InferenceService::Describe(grpc::ServerContext& context, const Request& request,
                                        Description& description) {
  return backend_.gate.Serve(Method::kModelInfo, context, [&](CallGate::Call& /*call*/) {
    const absl::StatusOr<InferenceModel> model =
        InferenceModel::Find(backend_.store, request.name(), request.version());
    if (model.ok()) model->Describe(description);
    return model.status();
  });
}

grpc::Status InferenceService::ModelMetadata(grpc::ServerContext* context,
                                             const inference::ModelMetadataRequest* request,
                                             inference::ModelMetadataResponse* response) {
  return Describe(*context, *request, *response);
}

grpc::Status InferenceService::ModelConfig(grpc::ServerContext* context,
                                           const inference::ModelConfigRequest* request,
                                           inference::ModelConfigResponse* response) {
  return Describe(*context, *request, *response->mutable_config());
}

grpc::Status InferenceService::RepositoryIndex(grpc::ServerContext* context,
                                               const inference::RepositoryIndexRequest* /*request*/,
                                               inference::RepositoryIndexResponse* response) {
  const auto add = [&](std::string_view name) {
    inference::RepositoryIndexResponse::ModelIndex& model = *response->add_models();
    model.set_name(name);
    model.set_version(kModelVersion);
    model.set_state("READY");
  };
  return backend_.gate.Serve(Method::kModelInfo, *context, [&](CallGate::Call& /*call*/) {
    add(kMatmulModel);
    for (const auto& [name, tensor] : backend_.store.List("", "", std::numeric_limits<size_t>::max())) {
      if (name != kMatmulModel && InferenceModel::IsModel(*tensor)) add(name);
    }
    return absl::OkStatus();
  });
}

}  // namespace gemmd
