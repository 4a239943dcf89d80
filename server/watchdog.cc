#include "server/watchdog.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace gemmd {

Watchdog::Watchdog(Activity& activity, absl::Duration hang_limit,
                   std::function<void(const absl::Status&)> on_lost)
    : thread_([this, &activity, hang_limit, on_lost = std::move(on_lost)] {
        if (const absl::Status loss = AwaitLoss(activity, hang_limit); !loss.ok()) on_lost(loss);
      }) {}

Watchdog::~Watchdog() {
  const absl::MutexLock lock(mutex_);
  stopping_ = true;
}

void Watchdog::Report(const absl::Status& loss) {
  const absl::MutexLock lock(mutex_);
  loss_.Update(loss);
}

bool Watchdog::lost() const {
  const absl::MutexLock lock(mutex_);
  return !loss_.ok();
}

absl::Status Watchdog::AwaitLoss(Activity& activity, absl::Duration hang_limit) {
  constexpr absl::Duration kTick = absl::Milliseconds(250);
  const absl::MutexLock lock(mutex_);
  while (!mutex_.AwaitWithTimeout(absl::Condition(this, &Watchdog::Ended), kTick)) {
    if ((activity.Tick() - 1) * kTick < hang_limit) continue;
    loss_ = absl::UnavailableError(absl::StrCat("a kernel has run for ", absl::FormatDuration(hang_limit),
                                                " without ending (--hang-seconds)"));
  }
  return loss_;
}

}  // namespace gemmd
