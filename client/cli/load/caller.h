// One simulated user of a server, on a completion queue.
#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <functional>
#include <memory>

#include "client/cli/load/load.h"
#include "client/cli/load/schedule.h"
#include "client/cli/load/target.h"

namespace gemmd::load {

// Every tag on the queue points to one of these.
using Event = std::function<void(bool ok)>;

// Not thread-safe: its methods and its events must run under one lock. It may be destroyed once it is idle.
class Caller {
 public:
  class Listener {
   public:
    // Once for each Send.
    virtual void OnReply(Caller& caller, const Ticket& ticket, const Reply& reply) = 0;
    // A stream has failed in a way that a new one would too. Its open tickets are answered next.
    virtual void OnBroken(Caller& caller, const absl::Status& status) = 0;

   protected:
    ~Listener() = default;
  };

  // These must outlive the caller.
  struct Context {
    const Target& target;
    const Load& load;
    grpc::GenericStub* stub;  // Null for Transport::kClient.
    grpc::CompletionQueue& queue;
    Listener& listener;
    int index;
  };

  virtual ~Caller() = default;

  // The request may be held until Flush, to share a message with others.
  virtual void Send(const Ticket& ticket) = 0;
  virtual void Flush() {}
  // Says that everything has been answered, and that nothing more will be sent.
  virtual void Close() {}
  // Fails whatever is open, where that is possible.
  virtual void Cancel() {}
  // No event is to come.
  virtual bool idle() const = 0;
};

std::unique_ptr<Caller> NewUnaryCaller(const Caller::Context& context);
std::unique_ptr<Caller> NewStreamCaller(const Caller::Context& context);
std::unique_ptr<Caller> NewClientCaller(const Caller::Context& context);

}  // namespace gemmd::load
