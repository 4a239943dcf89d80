#include "server/engine/activity.h"

#include <algorithm>

namespace gemmd {

Activity::Span::Span(Activity& activity) : activity_(activity) {
  const absl::MutexLock lock(activity_.mutex_);
  if (activity_.open_.empty()) activity_.busy_since_ = activity_.clock_.TimeNow();
  activity_.open_.push_back(this);
}

Activity::Span::~Span() {
  const absl::MutexLock lock(activity_.mutex_);
  if (activity_.open_.size() == 1) activity_.busy_before_ += activity_.CurrentStretch();
  std::erase(activity_.open_, this);
}

absl::Duration Activity::busy() const {
  const absl::MutexLock lock(mutex_);
  return busy_before_ + CurrentStretch();
}

int64_t Activity::Tick() {
  const absl::MutexLock lock(mutex_);
  for (Span* span : open_) ++span->ticks_;
  return open_.empty() ? 0 : open_.front()->ticks_;
}

absl::Duration Activity::CurrentStretch() const {
  return open_.empty() ? absl::ZeroDuration()
                       : std::max(clock_.TimeNow() - busy_since_, absl::ZeroDuration());
}

}  // namespace gemmd
