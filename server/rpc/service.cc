#include "server/rpc/service.h"

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "proto/chunks.h"
#include "proto/wire.h"
#include "server/rpc/put_parser.h"
#include "server/rpc/stream_call.h"
#include "server/rpc/unary_call.h"
#include "server/store/download.h"
#include "tensor/retry_hint.h"

namespace gemmd {

namespace {

struct OwnProtocol {
  using Service = MatmulService;
  using Request = v1::MatmulRequest;
  using Response = v1::MatmulResponse;
  static constexpr Method kMethod = Method::kMatmul;
  static constexpr auto kRequestCall = &Service::RequestMatmul;

  static absl::StatusOr<Request> Read(const Backend& /*backend*/, Request& request) {
    return std::move(request);
  }
  static Response Write(const Request& /*request*/, Response response) { return response; }
};

}  // namespace

void MatmulService::ServeOn(EventLoop& loop) {
  loop.Serve<UnaryCall<OwnProtocol>>(*this, backend_);
  loop.Serve<StreamCall>(*this, backend_);
}

grpc::Status MatmulService::PutTensor(grpc::ServerContext* context,
                                      grpc::ServerReader<v1::PutTensorRequest>* reader,
                                      v1::PutTensorResponse* response) {
  return ServeTransfer(Method::kPutTensor, *context, [&](CallGate::Call& call) -> absl::Status {
    v1::PutTensorRequest request;
    const auto read = [&] {
      call.AwaitPeer(CallGate::kRead);
      const bool received = reader->Read(&request);
      call.AwaitPeer(CallGate::kRead, false);
      return received;
    };
    if (!read()) return Invalid("no tensor was sent");
    ABSL_ASSIGN_OR_RETURN(PutParser put, PutParser::Begin(backend_, request));
    while (read()) ABSL_RETURN_IF_ERROR(put.Continue(request));
    return context->IsCancelled() ? absl::CancelledError("the upload was cancelled") : put.Finish(*response);
  });
}

grpc::Status MatmulService::GetTensor(grpc::ServerContext* context, const v1::GetTensorRequest* request,
                                      grpc::ServerWriter<v1::GetTensorResponse>* writer) {
  return ServeTransfer(Method::kGetTensor, *context, [&](CallGate::Call& call) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const std::optional<DType> dtype, wire::DecodeType("dtype", request->dtype()));
    if (dtype && !IsWideFloat(*dtype))
      return Invalid("dtype must be a float of at least 16 bits, not ", *dtype);
    ABSL_ASSIGN_OR_RETURN(TensorHandle tensor,
                          backend_.store.Get(request->tensor().name(), request->tensor().digest()));
    ABSL_ASSIGN_OR_RETURN(const auto download, Download::Begin(backend_.resources, std::move(tensor), dtype));
    for (wire::Chunker chunker(download->source()); !chunker.done();) {
      v1::GetTensorResponse response;
      ABSL_RETURN_IF_ERROR(chunker.Next(*response.mutable_tensor()));
      call.AwaitPeer(CallGate::kWrite);
      if (!writer->Write(response)) return absl::CancelledError("the download was cancelled");
    }
    return absl::OkStatus();
  });
}

grpc::Status MatmulService::ListTensors(grpc::ServerContext* context, const v1::ListTensorsRequest* request,
                                        v1::ListTensorsResponse* response) {
  return backend_.gate.Serve(Method::kListTensors, *context, [&](CallGate::Call& /*call*/) {
    constexpr size_t kPageSize = 1000;
    const auto page = backend_.store.List(request->prefix(), request->page_token(), kPageSize);
    for (const auto& [name, tensor] : page) Describe(name, *tensor, *response->add_tensors());
    if (page.size() == kPageSize) response->set_next_page_token(page.back().first);
    return absl::OkStatus();
  });
}

grpc::Status MatmulService::DeleteTensor(grpc::ServerContext* context, const v1::DeleteTensorRequest* request,
                                         v1::DeleteTensorResponse* /*response*/) {
  return backend_.gate.Serve(Method::kDeleteTensor, *context, [&](CallGate::Call& /*call*/) {
    return backend_.store.Delete(request->tensor().name(), request->tensor().digest());
  });
}

grpc::Status MatmulService::GetServerInfo(grpc::ServerContext* context,
                                          const v1::GetServerInfoRequest* /*request*/,
                                          v1::GetServerInfoResponse* response) {
  return backend_.gate.Serve(Method::kGetServerInfo, *context, [&](CallGate::Call& /*call*/) {
    const Resources& resources = backend_.resources;
    response->set_version(GEMMD_VERSION);
    response->set_device(resources.device->info().id);
    response->set_device_name(resources.device->info().name);
    for (const auto& kernel : backend_.registry.kernels()) {
      v1::KernelInfo& info = *response->add_kernels();
      info.set_name(kernel->name());
      info.set_description(kernel->description());
    }
    for (const Registry::Dropped& kernel : backend_.registry.dropped()) {
      v1::KernelInfo& info = *response->add_kernels();
      info.set_name(kernel.name);
      info.set_dropped_because(kernel.reason);
    }
    response->mutable_limits()->set_message_bytes(wire::kMessageBytes);
    response->mutable_limits()->set_queue_bytes(resources.queue.limit_bytes());
    response->mutable_limits()->set_store_bytes(resources.store.limit_bytes());
    response->set_store_used_bytes(resources.store.used_bytes());
    response->set_queue_used_bytes(resources.queue.used_bytes());
    return absl::OkStatus();
  });
}

grpc::Status MatmulService::ServeTransfer(Method method, grpc::ServerContext& context,
                                          absl::FunctionRef<absl::Status(CallGate::Call&)> body) {
  return backend_.gate.Serve(method, context, [&](CallGate::Call& call) {
    const absl::Cleanup leave = [&] { --transfers_; };
    if (++transfers_ <= kMostTransfers) return body(call);
    return WithRetryHint(
        absl::ResourceExhaustedError(absl::StrCat(kMostTransfers, " puts and gets are already open")),
        Resources::kStoreRetryMs);
  });
}

}  // namespace gemmd
