#include <grpcpp/alarm.h>

#include <thread>

#include "client/cli/load/caller.h"

namespace gemmd::load {
namespace {

// The call blocks, so it gets a thread. That costs tens of microseconds, which large calls can spare.
class ClientCaller final : public Caller {
 public:
  explicit ClientCaller(const Context& context) : context_(context) {}

  void Send(const Ticket& ticket) override {
    ticket_ = ticket;
    thread_ = std::jthread([this] {
      reply_ = context_.target.call_client(context_.target.workload.probes[ticket_.probe], context_.index);
      alarm_.Set(&context_.queue, gpr_inf_past(GPR_CLOCK_MONOTONIC), &on_finish_);
    });
  }

  bool idle() const override { return !thread_.joinable(); }

 private:
  const Context context_;
  Ticket ticket_;
  Reply reply_;
  grpc::Alarm alarm_;
  std::jthread thread_;
  Event on_finish_ = [this](bool) {
    thread_.join();
    context_.listener.OnReply(*this, ticket_, std::exchange(reply_, {}));
  };
};

}  // namespace

std::unique_ptr<Caller> NewClientCaller(const Caller::Context& context) {
  return std::make_unique<ClientCaller>(context);
}

}  // namespace gemmd::load
