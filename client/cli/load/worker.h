// One of the generator's threads, with its completion queue and its callers.
#pragma once

#include <grpcpp/alarm.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/cli/load/caller.h"
#include "client/cli/load/restorer.h"
#include "client/cli/load/tally.h"

namespace gemmd::load {

// What a run's workers share.
struct Run {
  absl::Duration Now() const { return absl::FromChrono(std::chrono::steady_clock::now() - start); }

  const Target& target;
  std::vector<std::unique_ptr<grpc::GenericStub>> connections;
  std::chrono::steady_clock::time_point start;
  std::atomic<bool> stopped = false;  // Ends the sending early.
  Restorer restorer{target};
};

// Thread-safe.
class Worker final : private Caller::Listener {
 public:
  // `load` is this worker's share, and `first_caller` counts the callers of those before it.
  Worker(Run& run, const Load& load, int first_caller);

  // Returns when the schedule is over and every request has been answered. Call it exactly once.
  void Work();
  // Fails the requests that are still open.
  void Cancel();

  Counts counts() const;
  // Adds what it saw to one tally for each kind, and to the outcome's `unsent` and `resent`.
  void Collect(std::vector<Tally>& kinds, Outcome& outcome) const;

 private:
  // Sends each arrival of an open loop on time. The queue's own deadlines round up to a millisecond.
  void Pace();
  // Sends what is due and has room, and winds down at the end.
  void Advance() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Resend() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // OK if the request is to be sent again, and otherwise what it has failed with.
  absl::Status PlanRetry(Caller& caller, Ticket ticket, const absl::Status& failure)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void OnReply(Caller& caller, const Ticket& ticket, const Reply& reply) override;
  void OnBroken(Caller& caller, const absl::Status& status) override;

  Run& run_;
  const Load load_;
  grpc::CompletionQueue queue_;

  mutable absl::Mutex mutex_;
  std::vector<std::unique_ptr<Caller>> callers_ ABSL_GUARDED_BY(mutex_);
  std::deque<Caller*> room_ ABSL_GUARDED_BY(mutex_);  // A caller, for each free place in its window.
  std::vector<Caller*> unflushed_ ABSL_GUARDED_BY(mutex_);
  Schedule schedule_ ABSL_GUARDED_BY(mutex_);
  std::vector<Tally> kinds_ ABSL_GUARDED_BY(mutex_);
  enum Phase : uint8_t { kSending, kDraining, kClosing, kDone } phase_ ABSL_GUARDED_BY(mutex_) = kSending;
  int64_t backlog_ ABSL_GUARDED_BY(mutex_) = 0;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;

  // By when they are due. Each keeps its place in its caller's window.
  std::multimap<absl::Duration, std::pair<Caller*, Ticket>> retries_ ABSL_GUARDED_BY(mutex_);
  int64_t resent_ ABSL_GUARDED_BY(mutex_) = 0;
  grpc::Alarm tick_;  // Wakes the queue while there are retries.
  bool ticking_ = false;
  Event on_tick_ = [this](bool) { ticking_ = false; };
};

}  // namespace gemmd::load
