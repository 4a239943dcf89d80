#include <deque>
#include <utility>
#include <variant>

#include "absl/status/status_macros.h"
#include "proto/status.h"
#include "proto/wire.h"
#include "server/rpc/job_parser.h"
#include "server/rpc/matmul_calls.h"
#include "server/rpc/put_parser.h"
#include "server/rpc/reply_writer.h"

namespace gemmd {
namespace {

// With this many requests unanswered, the stream is not read, and HTTP/2's flow control slows the caller.
constexpr int kMostOpenRequests = 256;

using Outcome = std::variant<absl::Status, v1::PutTensorResponse, std::unique_ptr<ReplyWriter>>;

// gRPC has one read and one write outstanding at a time. Every event updates the state and then calls
// Advance(), which starts whatever has become possible.
class StreamCall final : public MatmulStreamReactor {
 public:
  StreamCall(const Backend& backend, grpc::CallbackServerContext& context)
      : backend_(backend),
        deadline_(DeadlineOf(context)),
        call_(backend.gate, Method::kMatmulStream, context, [this] { Nudge(); }) {
    Nudge();
  }

  void OnReadDone(bool ok) override {
    call_.AwaitPeer(CallGate::kRead, false);
    if (!ok) Abandon("the stream ended");
    if (ok) Receive();
    const absl::MutexLock lock(mutex_);
    reading_ = false;
    input_ended_ = !ok;
    mid_request_ = !std::holds_alternative<std::monostate>(incoming_);
    Advance();
  }

  void OnWriteDone(bool ok) override {
    std::optional<std::pair<uint64_t, Outcome>> sent;  // Freed after the lock is released.
    const absl::MutexLock lock(mutex_);
    writing_ = false;
    call_.AwaitPeer(CallGate::kWrite, false);
    if (!ok) cancelled_ = true;
    if (!ok || !response_.more()) sent = PopAnswer();
    response_.Clear();
    Advance();
  }

  void OnCancel() override { cancelled_ = true; }

  void OnDone() override {
    {
      const absl::MutexLock wait_for_the_thread_that_finished(mutex_);
    }
    delete this;
  }

 private:
  struct Refused {};  // The request has had its error, and its remaining chunks are passed over.

  void Receive() {
    if (request_.id() != id_) Abandon("another id came");
    const bool first = std::holds_alternative<std::monostate>(incoming_);
    if (first) {
      const absl::MutexLock lock(mutex_);
      if (finished_) return;
      ++open_;
    }
    id_ = request_.id();
    if (!std::holds_alternative<Refused>(incoming_)) {
      absl::Status status = first ? Begin() : Continue();
      if (status.ok() && !request_.more()) status = End();
      if (!status.ok()) {
        incoming_ = Refused();
        Answer(id_, status);
      }
    }
    if (!request_.more()) incoming_ = {};
    request_.Clear();
  }

  void Abandon(std::string_view event) {
    const bool unanswered =
        std::holds_alternative<JobParser>(incoming_) || std::holds_alternative<PutParser>(incoming_);
    incoming_ = {};
    if (unanswered) Answer(id_, Invalid(event, " before the last chunk of request ", id_));
  }

  absl::Status Begin() {
    ABSL_RETURN_IF_ERROR(call_.Admit());
    if (request_.has_put()) {
      ABSL_ASSIGN_OR_RETURN(incoming_, PutParser::Begin(backend_, request_.put()));
      return absl::OkStatus();
    }
    if (!request_.has_matmul()) return Invalid("a request needs either matmul or put");
    wants_values_ = WantsValues(request_.matmul());
    ABSL_ASSIGN_OR_RETURN(incoming_, JobParser::Begin(backend_, request_.matmul(), request_.more()));
    return absl::OkStatus();
  }

  absl::Status Continue() {
    auto* put = std::get_if<PutParser>(&incoming_);
    if (put != nullptr ? request_.has_matmul() : request_.has_put())
      return Invalid("a request cannot be both matmul and put");
    return put != nullptr ? put->Continue(request_.put())
                          : std::get<JobParser>(incoming_).Continue(request_.matmul());
  }

  absl::Status End() {
    if (auto* put = std::get_if<PutParser>(&incoming_)) {
      v1::PutTensorResponse response;
      ABSL_RETURN_IF_ERROR(put->Finish(response));
      Answer(id_, std::move(response));
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Job> job, std::get<JobParser>(incoming_).Finish());
    job->result_on_device =
        job->product.result.TotalBytes() >
        std::min<int64_t>(wire::kMessageBytes, backend_.resources.queue.limit_bytes() / 4);
    job->deadline = deadline_;
    job->cancelled = &cancelled_;
    job->done = [this, id = id_, wants_values = wants_values_](absl::StatusOr<Reply> reply) {
      Answer(id, reply.ok()
                     ? Outcome(std::make_unique<ReplyWriter>(backend_, *std::move(reply), wants_values))
                     : reply.status());
    };
    return backend_.engine.Submit(std::move(job));
  }

  void Answer(uint64_t id, Outcome outcome) ABSL_LOCKS_EXCLUDED(mutex_) {
    const auto* error = std::get_if<absl::Status>(&outcome);
    call_.Count(error != nullptr ? *error : absl::OkStatus());
    const absl::MutexLock lock(mutex_);
    answers_.emplace_back(id, std::move(outcome));
    Advance();
  }

  void Nudge() ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::MutexLock lock(mutex_);
    Advance();
  }

  void Advance() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (finished_) return;
    while (!writing_ && cancelled_ && !answers_.empty()) PopAnswer();
    if (!writing_ && !answers_.empty()) WriteNext();
    const absl::Status admitting = call_.Admit();
    if (!reading_ && !input_ended_ && (mid_request_ || (admitting.ok() && open_ < kMostOpenRequests))) {
      reading_ = true;
      call_.AwaitPeer(CallGate::kRead, mid_request_);
      StartRead(&request_);
    }
    if (open_ == 0 && (input_ended_ || !admitting.ok())) {
      finished_ = true;
      Finish(wire::ToGrpc(input_ended_ ? absl::OkStatus() : admitting));
    }
  }

  void WriteNext() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    auto& [id, outcome] = answers_.front();
    response_.set_id(id);
    if (auto* writer = std::get_if<std::unique_ptr<ReplyWriter>>(&outcome)) {
      const absl::StatusOr<bool> more = (*writer)->WriteChunk(*response_.mutable_matmul());
      response_.set_more(more.value_or(false));
      if (!more.ok()) outcome = more.status();
    }
    if (auto* put = std::get_if<v1::PutTensorResponse>(&outcome)) *response_.mutable_put() = std::move(*put);
    if (const auto* error = std::get_if<absl::Status>(&outcome))
      wire::Encode(*error, *response_.mutable_error());
    writing_ = true;
    call_.AwaitPeer(CallGate::kWrite);
    StartWrite(&response_);
  }

  std::pair<uint64_t, Outcome> PopAnswer() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::pair<uint64_t, Outcome> answer = std::move(answers_.front());
    answers_.pop_front();
    --open_;
    return answer;
  }

  const Backend& backend_;
  const absl::Time deadline_;
  std::atomic<bool> cancelled_ = false;

  // Only OnReadDone touches these.
  v1::MatmulStreamRequest request_;
  std::variant<std::monostate, JobParser, PutParser, Refused> incoming_;
  uint64_t id_ = 0;
  bool wants_values_ = false;

  absl::Mutex mutex_;
  v1::MatmulStreamResponse response_ ABSL_GUARDED_BY(mutex_);
  std::deque<std::pair<uint64_t, Outcome>> answers_ ABSL_GUARDED_BY(mutex_);
  int open_ ABSL_GUARDED_BY(mutex_) = 0;  // Requests begun and not yet wholly answered.
  bool reading_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool mid_request_ ABSL_GUARDED_BY(mutex_) = false;
  bool input_ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;

  CallGate::Call call_;  // Last, because it may call Nudge() for as long as it exists.
};

}  // namespace

MatmulStreamReactor* StartMatmulStream(const Backend& backend, grpc::CallbackServerContext& context) {
  return new StreamCall(backend, context);
}

}  // namespace gemmd
