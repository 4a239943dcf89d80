// What every call goes through, whatever its service: roles, draining, counting, and limits on open calls.
#pragma once

#include <grpcpp/server_context.h>

#include <array>
#include <atomic>
#include <functional>
#include <list>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock_interface.h"
#include "server/security/tokens.h"
#include "server/telemetry/metrics.h"

namespace gemmd {

struct CallLimits {
  int open_streams = 16384;
  absl::Duration stall = absl::Seconds(30);
  absl::Duration age;  // Of a stream or a connection; 0 for no limit.
};

// Thread-safe.
class CallGate {
 public:
  enum Direction : uint8_t { kRead, kWrite };

  // The server goes through these in order, and is ready in only one.
  enum class Phase : uint8_t {
    kStarting,
    kReady,
    kLeaving,   // It still takes work, until balancers have heard.
    kDraining,  // It takes none.
  };

  // One open call. It must not outlive its context.
  class Call {
   public:
    // `on_change` is for a call that lasts. It is called on another thread, when the phase changes or the
    // call becomes aged.
    Call(CallGate& gate, Method method, grpc::ServerContextBase& context,
         std::function<void()> on_change = nullptr);
    ~Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

    // Whether work may go on. The token is looked up each time, so revoking one reaches open calls.
    absl::Status Permit(Role needed) const;
    // Whether new work may start.
    absl::Status Admit(Role needed = Role::kCompute) const;

    bool aged() const { return aged_; }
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
    const std::function<void()> on_change_;
    const std::string_view authorization_;
    const absl::Time started_;  // Only if it lasts.
    absl::Status crowding_;
    std::atomic<bool> aged_ = false;
    std::array<std::atomic<int64_t>, 2> waiting_since_ns_{};  // By direction; 0 if not waiting.
    std::list<Call*>::iterator place_;
  };

  // Without `tokens`, every caller has every role.
  CallGate(const CallLimits& limits, const Tokens* tokens, Metrics& metrics, absl::Clock& clock)
      : limits_(limits), tokens_(tokens), metrics_(metrics), clock_(clock) {}

  // Runs a blocking call's `body`, if new work may start.
  grpc::Status Serve(Method method, grpc::ServerContextBase& context,
                     absl::FunctionRef<absl::Status(Call&)> body);

  const CallLimits& limits() const { return limits_; }
  bool ready() const { return phase_ == Phase::kReady; }

  // It never goes back to an earlier one.
  void Enter(Phase phase) ABSL_LOCKS_EXCLUDED(mutex_);

  // Starts draining. Returns true once only health watches are open, or false at the deadline.
  bool Drain(absl::Time deadline) ABSL_LOCKS_EXCLUDED(mutex_);

  // Cancels the calls that have stalled, and tells those that have aged.
  void Sweep() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  int& Open(Method method) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return open_[static_cast<size_t>(method)];
  }
  absl::Status Crowding(Method method) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Drained() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const CallLimits limits_;
  const Tokens* const tokens_;
  Metrics& metrics_;
  absl::Clock& clock_;
  std::atomic<Phase> phase_ = Phase::kStarting;  // Written under the lock.
  absl::Mutex mutex_;
  std::list<Call*> calls_ ABSL_GUARDED_BY(mutex_);
  std::array<int, kMethods> open_ ABSL_GUARDED_BY(mutex_) = {};
};

}  // namespace gemmd
