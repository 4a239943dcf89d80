#include <utility>

#include "absl/status/status_macros.h"
#include "proto/wire.h"
#include "server/rpc/job_parser.h"
#include "server/rpc/matmul_calls.h"
#include "server/rpc/reply_writer.h"

namespace gemmd {
namespace {

class UnaryCall final : public grpc::ServerUnaryReactor {
 public:
  UnaryCall(const Backend& backend, grpc::CallbackServerContext& context, const v1::MatmulRequest& request,
            v1::MatmulResponse& response)
      : backend_(backend),
        request_(request),
        response_(response),
        call_(backend.gate, Method::kMatmul, context) {
    if (const absl::Status status = Submit(DeadlineOf(context)); !status.ok()) Answer(status);
  }

  void OnCancel() override { cancelled_ = true; }
  void OnDone() override { delete this; }

 private:
  absl::Status Submit(absl::Time deadline) {
    ABSL_RETURN_IF_ERROR(call_.Admit());
    ABSL_ASSIGN_OR_RETURN(JobParser parser, JobParser::Begin(backend_, request_, /*more=*/false));
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Job> job, parser.Finish());
    if (const TensorSpec& result = job->product.result; result.TotalBytes() > wire::kMessageBytes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the result, ", result.ToString(), ", would take ", HumanBytes(result.TotalBytes()),
                       ", and one message holds ", HumanBytes(wire::kMessageBytes),
                       "; MatmulStream sends results in chunks"));
    }
    job->deadline = deadline;
    job->cancelled = &cancelled_;
    job->done = [this](absl::StatusOr<Reply> reply) { Answer(std::move(reply)); };
    return backend_.engine.Submit(std::move(job));
  }

  void Answer(absl::StatusOr<Reply> reply) {
    const absl::Status status = reply.status();
    if (reply.ok()) writer_.emplace(backend_, *std::move(reply), WantsValues(request_)).WriteWhole(response_);
    call_.AwaitPeer(CallGate::kWrite);
    Finish(call_.Finish(status));
  }

  const Backend& backend_;
  const v1::MatmulRequest& request_;
  v1::MatmulResponse& response_;
  CallGate::Call call_;
  std::atomic<bool> cancelled_ = false;
  std::optional<ReplyWriter> writer_;
};

}  // namespace

grpc::ServerUnaryReactor* StartMatmul(const Backend& backend, grpc::CallbackServerContext& context,
                                      const v1::MatmulRequest& request, v1::MatmulResponse& response) {
  return new UnaryCall(backend, context, request, response);
}

}  // namespace gemmd
