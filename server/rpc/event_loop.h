// The threads that poll gRPC's sockets and take the steps of asynchronous calls.
#pragma once

#include <grpcpp/completion_queue.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"

namespace gemmd {

// By default, gRPC reads sockets on threads of its own and hands each event on. In a virtual machine, every
// such wake-up costs more than a small product. This has the loop's threads read for themselves, unless
// GRPC_EXPERIMENTS is already set. Call it before anything else uses gRPC.
void PollOnOwnThreads();

class EventLoop;

// One call to an asynchronous method. It lives for as long as it has an operation open, or anything else
// holds it. Its steps may run at the same time, on any of the loop's threads.
class AsyncCall : public std::enable_shared_from_this<AsyncCall> {
 public:
  virtual ~AsyncCall() = default;

 protected:
  // The tag for a gRPC operation, after which `step` is to run.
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

class EventLoop {
 public:
  // Adds its queue to the server that `builder` will start.
  explicit EventLoop(grpc::ServerBuilder& builder) : queue_(builder.AddCompletionQueue()) {}

  // Call AwaitCalls() first.
  ~EventLoop();

  // Once the server has started, serves a method with calls of type `Call`, each made from `arguments`.
  template <typename Call, typename... Arguments>
  void Serve(Arguments&... arguments) {
    Serve([&arguments...] { return std::make_unique<Call>(arguments...); });
  }

  // A thread calls `between_steps` after each step.
  void Start(int threads, const std::function<void()>& between_steps);

  // Once the server has been shut down, returns when every call has ended.
  void AwaitCalls() const;

 private:
  using CallMaker = std::function<std::unique_ptr<AsyncCall>()>;

  void Serve(CallMaker make);
  void AwaitCall(const CallMaker& make);

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::list<CallMaker> makers_;
  std::atomic<int> calls_ = 0;  // Open, or waiting for a caller.
  std::vector<std::jthread> threads_;
};

}  // namespace gemmd
