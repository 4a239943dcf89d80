#include "server/rpc/stream_call.h"

#include <algorithm>
#include <utility>

#include "proto/status.h"

namespace gemmd {
namespace {

// With this many requests unanswered, the stream is not read, and HTTP/2's flow control slows the caller.
constexpr int kMostOpenRequests = 256;

}  // namespace

void StreamCall::Request(grpc::ServerCompletionQueue* queue, void* tag) {
  service_.RequestMatmulStream(&context(), &stream_, queue, queue, tag);
}

void StreamCall::OnStart() {
  call_.emplace(backend_.gate, Method::kMatmulStream, context(), [this] { Nudge(); });
  const absl::MutexLock lock(mutex_);
  started_ = true;
  Advance();
}

void StreamCall::OnCancel() {
  const absl::MutexLock lock(mutex_);
  cancelled_ = true;
  for (auto& [id, requests] : by_id_) requests.cancelled = true;
}

void StreamCall::OnRead(bool ok) {
  call_->AwaitPeer(CallGate::kRead, false);
  ok ? parser_.Receive(request_) : parser_.EndInput();
  request_.Clear();
  const absl::MutexLock lock(mutex_);
  reading_ = false;
  input_ended_ = !ok;
  mid_request_ = parser_.mid_request();
  Advance();
}

void StreamCall::OnWritten(bool ok, const std::vector<Answer>& answers) {
  if (!ok) OnCancel();
  const absl::MutexLock lock(mutex_);
  call_->AwaitPeer(CallGate::kWrite, false);
  writing_ = false;
  Close(answers);
  Advance();
}

absl::Status StreamCall::Open(uint64_t id) {
  const absl::MutexLock lock(mutex_);
  OpenRequests& requests = by_id_[id];
  requests.cancelled = cancelled_;
  ++requests.count;
  ++open_;
  return call_->Admit();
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
  const absl::MutexLock lock(mutex_);
  outbox_.Add(std::move(answer));
  Advance();
}

void StreamCall::Withdraw(uint64_t id) {
  const absl::MutexLock lock(mutex_);
  if (const auto found = by_id_.find(id); found != by_id_.end()) found->second.cancelled = true;
}

void StreamCall::Nudge() {
  const absl::MutexLock lock(mutex_);
  Advance();
}

void StreamCall::Advance() {
  if (!started_ || finished_) return;
  if (!writing_ && !outbox_.empty()) cancelled_ ? Close(outbox_.Abandon()) : WriteNext();
  const absl::Status admitting = call_->Admit();
  if (!reading_ && !input_ended_ && (mid_request_ || (admitting.ok() && open_ < kMostOpenRequests))) {
    reading_ = true;
    call_->AwaitPeer(CallGate::kRead, mid_request_);
    stream_.Read(&request_, Then([this](bool ok) { OnRead(ok); }));
  }
  if (open_ == 0 && (input_ended_ || !admitting.ok())) {
    finished_ = true;
    stream_.Finish(wire::ToGrpc(input_ended_ ? absl::OkStatus() : admitting), Then([](bool /*ok*/) {}));
  }
}

void StreamCall::WriteNext() {
  v1::MatmulStreamResponse message;
  std::vector<Answer> answers = outbox_.Write(message);
  grpc::WriteOptions options;
  if (!outbox_.empty() && !message.more()) options.set_buffer_hint();  // They can share a system call.
  writing_ = true;
  call_->AwaitPeer(CallGate::kWrite);
  stream_.Write(message, options,
                Then([this, answers = std::move(answers)](bool ok) { OnWritten(ok, answers); }));
}

void StreamCall::Close(const std::vector<Answer>& answers) {
  for (const Answer& answer : answers) {
    --open_;
    if (const auto found = by_id_.find(answer.ticket.id); --found->second.count == 0) by_id_.erase(found);
  }
}

}  // namespace gemmd
