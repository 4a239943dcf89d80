// Decides that the device is lost: a kernel has hung, or someone has found its context poisoned.
#pragma once

#include <functional>
#include <thread>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "server/engine/activity.h"

namespace gemmd {

// Its thread never calls the device, whose every call may block behind a hung kernel. Thread-safe.
class Watchdog {
 public:
  // `on_lost` is called at most once, on that thread.
  Watchdog(Activity& activity, absl::Duration hang_limit, std::function<void(const absl::Status&)> on_lost);
  ~Watchdog();

  // Only the first report counts.
  void Report(const absl::Status& loss) ABSL_LOCKS_EXCLUDED(mutex_);

  bool lost() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // OK if the watchdog is being destroyed instead.
  absl::Status AwaitLoss(Activity& activity, absl::Duration hang_limit) ABSL_LOCKS_EXCLUDED(mutex_);
  bool Ended() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_ || !loss_.ok(); }

  mutable absl::Mutex mutex_;
  absl::Status loss_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace gemmd
