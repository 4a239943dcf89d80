#include "server/rpc/stream_call.h"

#include <grpc/event_engine/event_engine.h>

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "proto/status.h"
#include "server/limits.h"
#include "server/rpc/request_reader.h"

namespace gemmd {

void StreamCall::Request(grpc::ServerCompletionQueue* queue, void* tag) {
  service_.RequestMatmulStream(&context(), &stream_, queue, queue, tag);
}

void StreamCall::OnStart() {
  call_.emplace(backend_.gate, Method::kMatmulStream, context(), [this] { Advance([] {}); });
  Advance([this] { started_ = true; });
}

void StreamCall::OnCancel() {
  const absl::MutexLock lock(mutex_);
  cancelled_ = true;
  for (auto& [id, requests] : by_id_) requests.cancelled = true;
}

void StreamCall::OnRead(bool ok) {
  call_->AwaitPeer(CallGate::kRead, false);
  const absl::Status status = ok ? ReadRequest(received_, request_) : absl::OkStatus();
  const std::optional<absl::Status> end = ok && status.ok() ? std::nullopt : std::optional(status);
  if (!request_.has_put() && !request_.more() && !parser_.mid_request()) return Parse(end);
  Offload([this, end] { Parse(end); });
}

// Chunks wait for the device and take long to send, so they move on gRPC's pool of threads and not on the
// loop.
void StreamCall::Offload(absl::AnyInvocable<void()> step) {
  grpc_event_engine::experimental::GetDefaultEventEngine()->Run(
      [this, self = shared_from_this(), step = std::move(step)]() mutable {
        step();
        backend_.engine.Wake();
      });
}

void StreamCall::Parse(const std::optional<absl::Status>& end) {
  end ? parser_.EndInput() : parser_.Receive(request_);
  request_.Clear();
  Advance([&] {
    reading_ = false;
    input_end_ = end;
    mid_request_ = parser_.mid_request();
  });
}

void StreamCall::OnWritten(bool ok, const std::vector<Answer>& answers) {
  if (!ok) OnCancel();
  call_->AwaitPeer(CallGate::kWrite, false);
  Advance([&] {
    writing_ = false;
    Close(answers);
  });
}

absl::Status StreamCall::Open(uint64_t id, Role needed) {
  const absl::MutexLock lock(mutex_);
  OpenRequests& requests = by_id_[id];
  requests.cancelled = cancelled_;
  ++requests.count;
  ++open_;
  return finished_ ? absl::UnavailableError("the stream has ended") : call_->Admit(needed);
}

absl::Status StreamCall::Run(Ticket ticket, std::unique_ptr<Job> job, bool wants_values) {
  {
    const absl::MutexLock lock(mutex_);
    job->cancelled = &by_id_[ticket.id].cancelled;
  }
  job->deadline = std::min(job->deadline, call_->deadline());
  job->done = [this, self = shared_from_this(), ticket, wants_values](absl::StatusOr<Reply> reply) {
    if (!reply.ok()) return Send({ticket, reply.status()});
    Send({ticket, std::make_unique<ReplyWriter>(backend_, *std::move(reply), wants_values)});
  };
  return backend_.engine.Enqueue(std::move(job));
}

void StreamCall::Send(Answer answer) {
  const auto* error = std::get_if<absl::Status>(&answer.outcome);
  call_->Count(error != nullptr ? *error : absl::OkStatus());
  Advance([&] { outbox_.Add(std::move(answer)); });
}

void StreamCall::Withdraw(uint64_t id) {
  const absl::MutexLock lock(mutex_);
  if (const auto found = by_id_.find(id); found != by_id_.end()) found->second.cancelled = true;
}

void StreamCall::Advance(absl::FunctionRef<void()> update) {
  absl::ReleasableMutexLock lock(mutex_);
  update();
  if (!started_ || finished_) return;
  const Operations next = Decide();
  lock.Release();
  if (next.write != nullptr) stream_.Write(BytesOf(next.message), next.options, next.write);
  if (next.read != nullptr) stream_.Read(&received_, next.read);
  if (next.finish != nullptr) stream_.Finish(next.status, next.finish);
}

StreamCall::Operations StreamCall::Decide() {
  Operations next;
  if (cancelled_ && !writing_) Close(outbox_.Abandon());
  if (!writing_ && !outbox_.empty()) {
    writing_ = true;
    call_->AwaitPeer(CallGate::kWrite);
    next.write = Then([this, answers = outbox_.Write(next.message)](bool ok) {
      if (!answers.empty()) return OnWritten(ok, answers);
      Offload([this, ok] { OnWritten(ok, {}); });
    });
    if (!outbox_.empty() && !next.message.more())
      next.options.set_buffer_hint();  // They can share a system call.
  }
  const bool has_room = open_ + (mid_request_ ? 0 : 1) <= kMostRequestsOnAStream;
  if (!reading_ && !input_end_ && has_room && (mid_request_ || WantsMore().ok())) {
    reading_ = true;
    call_->AwaitPeer(CallGate::kRead, mid_request_);
    next.read = Then([this](bool ok) { OnRead(ok); });
  }
  if (open_ > 0) return next;
  if (const absl::Status end = input_end_ ? *input_end_ : WantsMore(); input_end_ || !end.ok()) {
    finished_ = true;
    // Its requests have been counted, and being sent elsewhere is no failure.
    next.status = end.ok() || absl::IsUnavailable(end) ? wire::ToGrpc(end) : call_->Finish(end);
    next.finish = Then([](bool /*ok*/) {});
  }
  return next;
}

absl::Status StreamCall::WantsMore() const {
  ABSL_RETURN_IF_ERROR(call_->Admit());
  if (!call_->aged()) return absl::OkStatus();
  return absl::UnavailableError("the stream has reached its age limit; send what is unanswered on a new one");
}

void StreamCall::Close(const std::vector<Answer>& answers) {
  for (const Answer& answer : answers) {
    --open_;
    if (const auto found = by_id_.find(answer.ticket.id); --found->second.count == 0) by_id_.erase(found);
  }
}

}  // namespace gemmd
