// A clock that moves only when a test says so.
#pragma once

#include <atomic>
#include <cstdint>

#include "absl/time/clock_interface.h"

namespace gemmd {

class FakeClock final : public absl::Clock {
 public:
  void AdvanceTime(absl::Duration duration) { now_ns_ += absl::ToInt64Nanoseconds(duration); }

  absl::Time TimeNow() override { return absl::FromUnixNanos(now_ns_); }
  void Sleep(absl::Duration duration) override { AdvanceTime(duration); }
  void SleepUntil(absl::Time time) override { AdvanceTime(time - TimeNow()); }
  bool AwaitWithDeadline(absl::Mutex* /*mutex*/, const absl::Condition& condition,
                         absl::Time /*deadline*/) override {
    return condition.Eval();
  }

 private:
  std::atomic<int64_t> now_ns_ = 1;
};

}  // namespace gemmd
