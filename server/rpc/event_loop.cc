#include "server/rpc/event_loop.h"

#include <cstdlib>
#include <utility>

namespace gemmd {
namespace {

// For each method. gRPC holds a burst of more until these are replaced.
constexpr int kWaitingCalls = 128;

// What a tag points to. Whoever gets the tag back from the queue owns it.
struct Step {
  std::shared_ptr<AsyncCall> call;
  absl::AnyInvocable<void(bool ok)> take;
};

std::unique_ptr<Step> Claim(void* tag) { return std::unique_ptr<Step>(static_cast<Step*>(tag)); }

}  // namespace

void PollOnOwnThreads() { setenv("GRPC_EXPERIMENTS", "-event_engine_listener", /*replace=*/0); }

void* AsyncCall::Then(absl::AnyInvocable<void(bool ok)> step) {
  return new Step{shared_from_this(), std::move(step)};
}

EventLoop::~EventLoop() {
  queue_->Shutdown();
  if (threads_.empty()) Start(1, [] {});  // A queue must be drained before it is destroyed.
}

void EventLoop::Serve(CallMaker make) {
  makers_.push_back(std::move(make));
  for (int i = 0; i < kWaitingCalls; ++i) AwaitCall(makers_.back());
}

void EventLoop::Start(int threads, const std::function<void()>& between_steps) {
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back([this, between_steps] {
      void* tag = nullptr;
      for (bool ok = false; queue_->Next(&tag, &ok); between_steps()) Claim(tag)->take(ok);
    });
  }
}

void EventLoop::AwaitCalls() const {
  for (int open = calls_; open > 0; open = calls_) calls_.wait(open);
}

void EventLoop::AwaitCall(const CallMaker& make) {
  ++calls_;
  const std::shared_ptr<AsyncCall> owner(make().release(), [this](AsyncCall* ended) {
    std::default_delete<AsyncCall>()(ended);
    if (--calls_ == 0) calls_.notify_all();
  });
  AsyncCall& call = *owner;
  void* done = call.Then([&call](bool /*ok*/) {
    if (call.context_.IsCancelled()) call.OnCancel();
  });
  call.context_.AsyncNotifyWhenDone(done);
  call.Request(queue_.get(), call.Then([this, &make, &call, done](bool started) {
    if (!started) return Claim(done).reset();  // The server is shutting down, and that tag will never come.
    call.OnStart();
    AwaitCall(make);
  }));
}

}  // namespace gemmd
