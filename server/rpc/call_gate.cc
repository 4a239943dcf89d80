#include "server/rpc/call_gate.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "proto/status.h"
#include "server/limits.h"
#include "tensor/retry_hint.h"

namespace gemmd {
namespace {

bool IsTransfer(Method method) { return method == Method::kPutTensor || method == Method::kGetTensor; }

std::string_view AuthorizationOf(const grpc::ServerContextBase& context) {
  const auto header = context.client_metadata().find({kAuthorization.data(), kAuthorization.size()});
  return header == context.client_metadata().end()
             ? ""
             : std::string_view(header->second.data(), header->second.size());
}

}  // namespace

CallGate::Call::Call(CallGate& gate, Method method, grpc::ServerContextBase& context,
                     std::function<void()> on_change)
    : gate_(gate),
      method_(method),
      context_(context),
      on_change_(std::move(on_change)),
      authorization_(gate.tokens_ != nullptr ? AuthorizationOf(context) : ""),
      started_(on_change_ ? gate.clock_.TimeNow() : absl::InfiniteFuture()) {
  const absl::MutexLock lock(gate_.mutex_);
  place_ = gate_.calls_.insert(gate_.calls_.end(), this);
  ++gate_.Open(method_);
  crowding_ = gate_.Crowding(method_);
}

CallGate::Call::~Call() {
  const absl::MutexLock lock(gate_.mutex_);
  gate_.calls_.erase(place_);
  --gate_.Open(method_);
}

absl::Status CallGate::Call::Permit(Role needed) const {
  return gate_.tokens_ != nullptr ? gate_.tokens_->Check(authorization_, needed) : absl::OkStatus();
}

absl::Status CallGate::Call::Admit(Role needed) const {
  ABSL_RETURN_IF_ERROR(Permit(needed));
  return gate_.phase_ == Phase::kDraining ? absl::UnavailableError("the server is stopping") : crowding_;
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
  const bool writes = IsTransfer(method) || method == Method::kDeleteTensor;
  const absl::Status admitted = call.Admit(writes ? Role::kWrite : Role::kCompute);
  return call.Finish(admitted.ok() ? body(call) : admitted);
}

void CallGate::Enter(Phase phase) {
  const absl::MutexLock lock(mutex_);
  if (phase <= phase_) return;
  phase_ = phase;
  for (const Call* call : calls_) {
    if (call->on_change_) call->on_change_();
  }
}

bool CallGate::Drain(absl::Time deadline) {
  Enter(Phase::kDraining);
  const absl::MutexLock lock(mutex_);
  return mutex_.AwaitWithDeadline(absl::Condition(this, &CallGate::Drained), deadline);
}

void CallGate::Sweep() {
  const absl::Time now = clock_.TimeNow();
  const int64_t stalled_before_ns = absl::ToUnixNanos(now - limits_.stall);
  const absl::MutexLock lock(mutex_);
  for (Call* call : calls_) {
    for (const int64_t since_ns : call->waiting_since_ns_) {
      if (since_ns != 0 && since_ns < stalled_before_ns) call->context_.TryCancel();
    }
    if (limits_.age == absl::ZeroDuration() || now - call->started_ < limits_.age) continue;
    if (!call->aged_.exchange(true)) call->on_change_();
  }
}

absl::Status CallGate::Crowding(Method method) {
  const auto refusal = [](int limit, std::string_view calls) {
    return WithRetryHint(absl::ResourceExhaustedError(absl::StrCat("the limit of ", limit, " open ", calls)),
                         Resources::kStoreRetryMs);
  };
  if (method == Method::kMatmulStream && Open(method) > limits_.open_streams)
    return refusal(limits_.open_streams, "streams has been reached (--open-streams)");
  if (IsTransfer(method) && Open(Method::kPutTensor) + Open(Method::kGetTensor) > kMostTransfers)
    return refusal(kMostTransfers, "puts and gets has been reached");
  return absl::OkStatus();
}

bool CallGate::Drained() const { return std::ssize(calls_) == open_[static_cast<size_t>(Method::kHealth)]; }

}  // namespace gemmd
