#include "server/watchdog.h"

#include <future>
#include <optional>

#include "tests/support/fake_clock.h"
#include "tests/support/testing.h"

namespace gemmd {
namespace {

TEST(ActivityTest, OverlappingWorkIsBusyOnceAndTheOldestCountsTheTicks) {
  FakeClock clock;
  Activity activity(clock);
  clock.AdvanceTime(absl::Seconds(100));
  std::optional<Activity::Span> first(std::in_place, activity);
  clock.AdvanceTime(absl::Seconds(1));
  EXPECT_EQ(activity.Tick(), 1);
  std::optional<Activity::Span> second(std::in_place, activity);
  clock.AdvanceTime(absl::Seconds(2));
  EXPECT_EQ(activity.Tick(), 2);
  EXPECT_EQ(activity.busy(), absl::Seconds(3));
  first.reset();
  clock.AdvanceTime(absl::Seconds(4));
  EXPECT_EQ(activity.Tick(), 2);
  second.reset();
  clock.AdvanceTime(absl::Seconds(100));
  EXPECT_EQ(activity.Tick(), 0);
  EXPECT_EQ(activity.busy(), absl::Seconds(7));
}

TEST(WatchdogTest, PassesOnTheFirstLoss) {
  FakeClock clock;
  Activity activity(clock);
  std::promise<absl::Status> loss;
  Watchdog watchdog(activity, absl::Hours(1), [&](const absl::Status& status) { loss.set_value(status); });
  EXPECT_FALSE(watchdog.lost());
  watchdog.Report(absl::UnavailableError("first"));
  watchdog.Report(absl::UnavailableError("second"));
  EXPECT_THAT(loss.get_future().get(), Fails(StatusCode::kUnavailable, "first"));
  EXPECT_TRUE(watchdog.lost());
}

}  // namespace
}  // namespace gemmd
