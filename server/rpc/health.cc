#include "server/rpc/health.h"

#include <optional>

#include "gemmd/v1/matmul.grpc.pb.h"
#include "inference/inference.grpc.pb.h"

namespace gemmd {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

HealthCheckResponse HealthOf(const HealthCheckRequest& request, const CallGate& gate) {
  const bool known = request.service().empty() ||
                     request.service() == v1::MatmulService::service_full_name() ||
                     request.service() == inference::GRPCInferenceService::service_full_name();
  HealthCheckResponse response;
  response.set_status(gate.draining() ? HealthCheckResponse::NOT_SERVING : HealthCheckResponse::SERVING);
  if (!known) response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
  return response;
}

// Sends the status at once. It sends it again when draining starts, and ends there.
class WatchCall final : public AsyncCall {
 public:
  WatchCall(HealthService& service, CallGate& gate) : service_(service), gate_(gate) {}

 private:
  void Request(grpc::ServerCompletionQueue* queue, void* tag) override {
    service_.RequestWatch(&context(), &request_, &writer_, queue, queue, tag);
  }

  void OnStart() override {
    last_write_ = Then([](bool /*ok*/) {});
    call_.emplace(gate_, Method::kHealth, context(), [this] { Reach(kEnding); });
    if (gate_.draining()) Reach(kEnding);
    writer_.Write(HealthOf(request_, gate_), Then([this](bool /*ok*/) { Reach(kWritten); }));
  }

  void OnCancel() override { Reach(kEnding); }

  enum Event : uint8_t { kWritten = 1, kEnding = 2 };

  // Whichever of the two comes last ends the call.
  void Reach(Event event) {
    if (events_.fetch_or(event) == ((kWritten | kEnding) ^ event))
      writer_.WriteAndFinish(HealthOf(request_, gate_), {}, grpc::Status::OK, last_write_);
  }

  HealthService& service_;
  CallGate& gate_;
  HealthCheckRequest request_;
  grpc::ServerAsyncWriter<HealthCheckResponse> writer_{&context()};
  std::atomic<int> events_ = 0;
  void* last_write_ = nullptr;  // Its tag keeps the call alive until then.
  std::optional<CallGate::Call> call_;
};

}  // namespace

void HealthService::ServeOn(EventLoop& loop) { loop.Serve<WatchCall>(*this, gate_); }

grpc::Status HealthService::Check(grpc::ServerContext* /*context*/, const HealthCheckRequest* request,
                                  HealthCheckResponse* response) {
  *response = HealthOf(*request, gate_);
  if (response->status() != HealthCheckResponse::SERVICE_UNKNOWN) return grpc::Status::OK;
  return {grpc::StatusCode::NOT_FOUND, "no service has that name"};
}

}  // namespace gemmd
