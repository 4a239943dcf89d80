#include "server/rpc/event_loop.h"

#include <chrono>
#include <cstdlib>
#include <utility>

namespace gemmd {
namespace {

using Queue = grpc::CompletionQueue;

std::atomic<int> loops_awake = 0;

constexpr int kStepsBeforeWaking = 16;

// Longer than a nearby caller takes to read an answer and send its next request.
constexpr auto kLingering = std::chrono::microseconds(1000);

// For each method and loop. gRPC holds a burst of more until these are replaced.
constexpr int kWaitingCalls = 128;

// What a tag points to. Whoever gets the tag back from the queue owns it.
struct Continuation {
  std::shared_ptr<AsyncCall> call;
  absl::AnyInvocable<void(bool ok)> take;
};

std::unique_ptr<Continuation> Claim(void* tag) {
  return std::unique_ptr<Continuation>(static_cast<Continuation*>(tag));
}

}  // namespace

void PollOnOwnThreads() {
  setenv("GRPC_EXPERIMENTS", "-event_engine_listener", /*replace=*/0);
  setenv("GRPC_POLL_STRATEGY", "poll", /*replace=*/0);  // Its epoll has one set, which threads take in turn.
}

void* AsyncCall::Then(absl::AnyInvocable<void(bool ok)> step) {
  return new Continuation{shared_from_this(), std::move(step)};
}

EventLoop::~EventLoop() {
  queue_->Shutdown();
  if (!thread_.joinable()) Run(/*lingers=*/false);  // A queue must be drained before it is destroyed.
}

void EventLoop::Serve(CallMaker make) {
  makers_.push_back(std::move(make));
  for (int i = 0; i < kWaitingCalls; ++i) AwaitCall(makers_.back());
}

void EventLoop::Start(bool lingers) {
  thread_ = std::jthread([this, lingers] { Run(lingers); });
}

void EventLoop::Run(bool lingers) {
  while (TakeStep(/*wait=*/true) == Queue::GOT_EVENT) {
    ++loops_awake;
    do {
      for (int steps = 1; TakeStep(/*wait=*/false) == Queue::GOT_EVENT; ++steps) {
        if (steps % kStepsBeforeWaking == 0) engine_.Wake();
      }
      engine_.Help();
    } while (lingers && Linger());
    --loops_awake;
  }
}

bool EventLoop::Linger() {
  const auto end = std::chrono::steady_clock::now() + kLingering;
  while (loops_awake == 1 && std::chrono::steady_clock::now() < end) {
    if (TakeStep(/*wait=*/false) == Queue::GOT_EVENT) return true;
  }
  return false;
}

Queue::NextStatus EventLoop::TakeStep(bool wait) {
  void* tag = nullptr;
  bool ok = false;
  const Queue::NextStatus status = queue_->AsyncNext(
      &tag, &ok, wait ? gpr_inf_future(GPR_CLOCK_MONOTONIC) : gpr_inf_past(GPR_CLOCK_MONOTONIC));
  if (status == Queue::GOT_EVENT) Claim(tag)->take(ok);
  return status;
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
