#include <optional>

#include "client/cli/load/caller.h"
#include "client/cpp/backoff.h"

namespace gemmd::load {
namespace {

class UnaryCaller final : public Caller {
 public:
  explicit UnaryCaller(const Context& context)
      : context_(context), method_(context.target.protocol->Method(/*stream=*/false)) {}

  void Send(const Ticket& ticket) override {
    Call& call = call_.emplace(ticket);
    if (context_.load.timeout != absl::InfiniteDuration())
      call.context.set_deadline(absl::ToChronoTime(absl::Now() + context_.load.timeout));
    call.reader = context_.stub->PrepareUnaryCall(
        &call.context, method_, context_.target.protocol->EncodeCall(ticket.probe), &context_.queue);
    call.reader->StartCall();
    call.reader->Finish(&call.response, &call.status, &on_finish_);
  }

  void Cancel() override {
    if (call_) call_->context.TryCancel();
  }

  bool idle() const override { return !call_; }

 private:
  struct Call {
    explicit Call(const Ticket& ticket) : ticket(ticket) {}

    Ticket ticket;
    grpc::ClientContext context;
    std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
    grpc::ByteBuffer response;
    grpc::Status status;
  };

  void OnFinish() {
    const absl::StatusOr<Reply> reply =
        call_->status.ok() ? context_.target.protocol->DecodeCall(call_->response) : FromCall(call_->status);
    if (reply.ok()) {
      context_.listener.OnReply(*this, call_->ticket, *reply);
    } else {
      context_.listener.OnReply(*this, call_->ticket, {.status = reply.status()});
    }
    call_.reset();
  }

  const Context context_;
  const std::string method_;
  std::optional<Call> call_;
  Event on_finish_ = [this](bool) { OnFinish(); };
};

}  // namespace

std::unique_ptr<Caller> NewUnaryCaller(const Caller::Context& context) {
  return std::make_unique<UnaryCaller>(context);
}

}  // namespace gemmd::load
