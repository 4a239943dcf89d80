// When the device has had work, and how long the oldest of it has been there.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock_interface.h"

namespace gemmd {

// Thread-safe.
class Activity {
 public:
  // Work is on the device for as long as this lives.
  class Span {
   public:
    explicit Span(Activity& activity);
    ~Span();
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;

   private:
    friend class Activity;

    Activity& activity_;
    int64_t ticks_ = 0;
  };

  explicit Activity(absl::Clock& clock) : clock_(clock) {}

  // The time during which any span was open.
  absl::Duration busy() const ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns how many ticks the oldest open span has seen, this one included. Ticks, unlike a clock, stand
  // still while the whole process is paused.
  int64_t Tick() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  absl::Duration CurrentStretch() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  absl::Clock& clock_;
  mutable absl::Mutex mutex_;
  std::vector<Span*> open_ ABSL_GUARDED_BY(mutex_);  // Oldest first.
  absl::Time busy_since_ ABSL_GUARDED_BY(mutex_);
  absl::Duration busy_before_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gemmd
