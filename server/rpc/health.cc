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
  response.set_status(gate.ready() ? HealthCheckResponse::SERVING : HealthCheckResponse::NOT_SERVING);
  if (!known) response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
  return response;
}

// Sends the status at once, and again when it changes. A client would only reopen a watch that ended, so one
// ends only with its age, which lets its connection close.
class WatchCall final : public AsyncCall {
 public:
  WatchCall(HealthService& service, CallGate& gate) : service_(service), gate_(gate) {}

 private:
  void Request(grpc::ServerCompletionQueue* queue, void* tag) override {
    service_.RequestWatch(&context(), &request_, &writer_, queue, queue, tag);
  }

  void OnStart() override {
    call_.emplace(gate_, Method::kHealth, context(), [this] { Advance(kChanged); });
    Advance(kFree);
  }

  void OnCancel() override { Advance(kCancelled); }

  enum Event : uint8_t { kChanged, kFree, kCancelled };

  void Advance(Event event) {
    const absl::MutexLock lock(mutex_);
    free_ |= event == kFree;
    ended_ |= event == kCancelled;
    if (!free_ || ended_) return;
    const HealthCheckResponse health = HealthOf(request_, gate_);
    if (std::exchange(sent_, health.status()) != health.status()) {
      free_ = false;
      writer_.Write(health, Then([this](bool ok) { Advance(ok ? kFree : kCancelled); }));
    } else if (call_->aged()) {
      ended_ = true;
      writer_.Finish(grpc::Status::OK, Then([](bool /*ok*/) {}));
    }
  }

  HealthService& service_;
  CallGate& gate_;
  HealthCheckRequest request_;
  grpc::ServerAsyncWriter<HealthCheckResponse> writer_{&context()};
  absl::Mutex mutex_;
  HealthCheckResponse::ServingStatus sent_ ABSL_GUARDED_BY(mutex_) = HealthCheckResponse::UNKNOWN;
  bool free_ ABSL_GUARDED_BY(mutex_) = false;  // Started, and not writing.
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<CallGate::Call> call_;  // Last, because it may call Advance() for as long as it exists.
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
