// One product in one call. No thread waits for it, so thousands can be open at once.
#pragma once

#include <grpcpp/support/async_unary_call.h>

#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/rpc/event_loop.h"
#include "server/rpc/job_parser.h"
#include "server/rpc/reply_writer.h"
#include "server/rpc/request_reader.h"

namespace gemmd {

// `Protocol` gives the Service, its Request, the Method to count it as, and kRequestCall, the
// service's function that asks for a call. Each call has one, whose Read and Write translate to and from
// gemmd's own messages.
template <typename Protocol>
class UnaryCall final : public AsyncCall {
 public:
  UnaryCall(Protocol::Service& service, const Backend& backend) : service_(service), backend_(backend) {}

 private:
  void Request(grpc::ServerCompletionQueue* queue, void* tag) override {
    (service_.*Protocol::kRequestCall)(&context(), &request_, &responder_, queue, queue, tag);
  }

  void OnStart() override {
    if (const absl::Status status = Submit(call_.emplace(backend_.gate, Protocol::kMethod, context()));
        !status.ok())
      Answer(status);
  }

  void OnCancel() override { cancelled_ = true; }

  absl::Status Submit(const CallGate::Call& call) {
    ABSL_RETURN_IF_ERROR(call.Admit());
    typename Protocol::Request message;
    ABSL_RETURN_IF_ERROR(ReadRequest(request_, message));
    ABSL_ASSIGN_OR_RETURN(const v1::MatmulRequest request, protocol_.Read(backend_, std::move(message)));
    if (RoleFor(request) != Role::kCompute) ABSL_RETURN_IF_ERROR(call.Permit(RoleFor(request)));
    wants_values_ = WantsValues(request);
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Job> job, ParseUnaryJob(backend_, request));
    job->deadline = std::min(job->deadline, call.deadline());
    job->cancelled = &cancelled_;
    job->done = [this, self = shared_from_this()](absl::StatusOr<Reply> reply) { Answer(std::move(reply)); };
    return backend_.engine.Enqueue(std::move(job));
  }

  void Answer(absl::StatusOr<Reply> reply) {
    call_->AwaitPeer(CallGate::kWrite);
    void* sent = Then([](bool /*ok*/) {});
    const grpc::Status status = call_->Finish(reply.status());
    if (!reply.ok()) return responder_.FinishWithError(status, sent);
    v1::MatmulResponse response;
    writer_.emplace(backend_, *std::move(reply), wants_values_).WriteWhole(response);
    responder_.Finish(BytesOf(protocol_.Write(std::move(response))), status, sent);
  }

  Protocol::Service& service_;
  const Backend& backend_;
  Protocol protocol_;
  grpc::ByteBuffer request_;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context()};
  std::optional<CallGate::Call> call_;
  std::atomic<bool> cancelled_ = false;
  bool wants_values_ = false;
  std::optional<ReplyWriter> writer_;
};

}  // namespace gemmd
