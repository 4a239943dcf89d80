// What every call goes through, whatever its service: draining, counting, and a limit on stalls.
#pragma once

#include <grpcpp/server_context.h>

#include <array>
#include <atomic>
#include <functional>
#include <list>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock_interface.h"
#include "server/telemetry/metrics.h"

namespace gemmd {

// Thread-safe.
class CallGate {
 public:
  enum Direction : uint8_t { kRead, kWrite };

  // One open call. It must not outlive its context.
  class Call {
   public:
    // `on_drain` is called, on another thread, if draining starts while the call is open.
    Call(CallGate& gate, Method method, grpc::ServerContextBase& context,
         std::function<void()> on_drain = nullptr);
    ~Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

    // Whether new work may start.
    absl::Status Admit() const;

    absl::Time deadline() const { return absl::FromChrono(context_.deadline()); }

    // Says that the call now holds memory until its peer sends or reads, or that it no longer does.
    void AwaitPeer(Direction direction, bool waiting = true);

    void Count(const absl::Status& status) const { gate_.metrics_.CountRequest(method_, status.code()); }

    // Counts `status` and makes it the call's, with any retry hint as a trailer.
    grpc::Status Finish(const absl::Status& status);

   private:
    friend class CallGate;

    CallGate& gate_;
    const Method method_;
    grpc::ServerContextBase& context_;
    const std::function<void()> on_drain_;
    std::array<std::atomic<int64_t>, 2> waiting_since_ns_{};  // By direction; 0 if not waiting.
    std::list<Call*>::iterator place_;
  };

  CallGate(Metrics& metrics, absl::Clock& clock) : metrics_(metrics), clock_(clock) {}

  // Runs a blocking call's `body`, if new work may start.
  grpc::Status Serve(Method method, grpc::ServerContextBase& context,
                     absl::FunctionRef<absl::Status(Call&)> body);

  bool draining() const { return draining_; }

  // From now on, Admit() fails. Returns when no call is open, or at the deadline.
  void Drain(absl::Time deadline);

  // Cancels the calls that have waited on their peer for longer than `limit`.
  void CancelStalled(absl::Duration limit);

 private:
  Metrics& metrics_;
  absl::Clock& clock_;
  std::atomic<bool> draining_ = false;
  absl::Mutex mutex_;
  std::list<Call*> calls_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gemmd
