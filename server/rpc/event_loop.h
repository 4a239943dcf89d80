// A thread that polls some of gRPC's sockets, and takes the steps of their asynchronous calls.
#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <thread>

#include "absl/functional/any_invocable.h"
#include "server/engine/engine.h"

namespace gemmd {

// By default, gRPC reads sockets on threads of its own and hands each event on. In a virtual machine, every
// such wake-up costs more than a small product. This has each loop read its own connections, unless the
// environment already says otherwise. Call it before anything else uses gRPC.
void PollOnOwnThreads();

// One call to an asynchronous method. It lives for as long as it has an operation open, or anything else
// holds it. Its steps must not block for long, since other connections wait behind them.
class AsyncCall : public std::enable_shared_from_this<AsyncCall> {
 public:
  virtual ~AsyncCall() = default;

 protected:
  // The tag for a gRPC operation, after which the loop is to take `step`.
  void* Then(absl::AnyInvocable<void(bool ok)> step);

  grpc::ServerContext& context() { return context_; }

 private:
  friend class EventLoop;

  // Asks gRPC for the method's next call.
  virtual void Request(grpc::ServerCompletionQueue* queue, void* tag) = 0;
  virtual void OnStart() = 0;
  // It may come before OnStart.
  virtual void OnCancel() = 0;

  grpc::ServerContext context_;
};

// Steps only enqueue their jobs. The loop runs them itself once it has nothing else to do, and leaves them to
// the engine's threads if it stays busy.
class EventLoop {
 public:
  // Adds its queue to the server that `builder` will start, which deals connections to its loops in turn.
  EventLoop(grpc::ServerBuilder& builder, Engine& engine)
      : queue_(builder.AddCompletionQueue()), engine_(engine) {}

  // Call AwaitCalls() first.
  ~EventLoop();

  // Once the server has started, serves a method with calls of type `Call`, each made from `arguments`.
  template <typename Call, typename... Arguments>
  void Serve(Arguments&... arguments) {
    Serve([&arguments...] { return std::make_unique<Call>(arguments...); });
  }

  // With `lingers`, it polls for a moment before it sleeps, unless another loop is awake. Waking a core that
  // has gone idle takes long, and a lone caller would pay for it every time.
  void Start(bool lingers);

  // Once the server has been shut down, returns when every call has ended.
  void AwaitCalls() const;

 private:
  using CallMaker = std::function<std::unique_ptr<AsyncCall>()>;

  void Serve(CallMaker make);
  void AwaitCall(const CallMaker& make);
  void Run(bool lingers);
  bool Linger();
  grpc::CompletionQueue::NextStatus TakeStep(bool wait);

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  Engine& engine_;
  std::list<CallMaker> makers_;
  std::atomic<int> calls_ = 0;  // Open, or waiting for a caller.
  std::jthread thread_;
};

}  // namespace gemmd
