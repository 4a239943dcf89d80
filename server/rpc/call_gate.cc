#include "server/rpc/call_gate.h"

#include <utility>

#include "proto/status.h"
#include "tensor/retry_hint.h"

namespace gemmd {

CallGate::Call::Call(CallGate& gate, Method method, grpc::ServerContextBase& context,
                     std::function<void()> on_drain)
    : gate_(gate), method_(method), context_(context), on_drain_(std::move(on_drain)) {
  const absl::MutexLock lock(gate_.mutex_);
  place_ = gate_.calls_.insert(gate_.calls_.end(), this);
}

CallGate::Call::~Call() {
  const absl::MutexLock lock(gate_.mutex_);
  gate_.calls_.erase(place_);
}

absl::Status CallGate::Call::Admit() const {
  return gate_.draining_ ? absl::UnavailableError("the server is stopping") : absl::OkStatus();
}

void CallGate::Call::AwaitPeer(Direction direction, bool waiting) {
  waiting_since_ns_[direction] = waiting ? absl::ToUnixNanos(gate_.clock_.TimeNow()) : 0;
}

grpc::Status CallGate::Call::Finish(const absl::Status& status) {
  Count(status);
  if (const int64_t retry_ms = RetryHintMs(status); retry_ms > 0)
    context_.AddTrailingMetadata(wire::kRetryTrailer, absl::StrCat(retry_ms));
  return wire::ToGrpc(status);
}

grpc::Status CallGate::Serve(Method method, grpc::ServerContextBase& context,
                             absl::FunctionRef<absl::Status(Call&)> body) {
  Call call(*this, method, context);
  const absl::Status admitted = call.Admit();
  return call.Finish(admitted.ok() ? body(call) : admitted);
}

void CallGate::Drain(absl::Time deadline) {
  draining_ = true;
  const absl::MutexLock lock(mutex_);
  for (const Call* call : calls_) {
    if (call->on_drain_) call->on_drain_();
  }
  mutex_.AwaitWithDeadline(
      absl::Condition(+[](std::list<Call*>* calls) { return calls->empty(); }, &calls_), deadline);
}

void CallGate::CancelStalled(absl::Duration limit) {
  const int64_t cutoff_ns = absl::ToUnixNanos(clock_.TimeNow() - limit);
  const absl::MutexLock lock(mutex_);
  for (const Call* call : calls_) {
    for (const int64_t since_ns : call->waiting_since_ns_) {
      if (since_ns != 0 && since_ns < cutoff_ns) call->context_.TryCancel();
    }
  }
}

}  // namespace gemmd
