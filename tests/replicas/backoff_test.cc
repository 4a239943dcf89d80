#include "client/cpp/backoff.h"

#include "tensor/retry_hint.h"
#include "tests/support/testing.h"

namespace gemmd {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(3);

TEST(BackoffTest, TriesAnotherReplicaAtOnceAndThenWaitsOutItsPatience) {
  Backoff backoff;
  std::vector<absl::Duration> pauses;
  absl::Duration total;
  while (const auto pause = backoff.Next(absl::UnavailableError(""), kPatience))
    total += pauses.emplace_back(*pause);
  EXPECT_EQ(pauses.front(), absl::ZeroDuration());
  EXPECT_LT(pauses.size(), 32);
  EXPECT_LT(total, kPatience);
  EXPECT_GT(total, 0.9 * kPatience);
  EXPECT_FALSE(Backoff().Next(absl::UnavailableError(""), absl::ZeroDuration()));
}

TEST(BackoffTest, WaitsForABusyServerOnlyIfItSaysSo) {
  const absl::Status full = absl::ResourceExhaustedError("");
  EXPECT_FALSE(Backoff().Next(full, kPatience));
  EXPECT_EQ(Backoff().Next(WithRetryHint(full, 70), kPatience), absl::Milliseconds(70));
  EXPECT_FALSE(Backoff().Next(WithRetryHint(full, 4000), kPatience));
}

TEST(BackoffTest, ACallThatWasDroppedIsUnavailable) {
  EXPECT_TRUE(absl::IsUnavailable(FromCall(grpc::Status::CANCELLED)));
  EXPECT_TRUE(absl::IsUnavailable(FromCall({grpc::INTERNAL, "Received RST_STREAM with error code 2"})));
  EXPECT_TRUE(absl::IsInternal(FromCall({grpc::INTERNAL, "the kernel failed"})));
}

}  // namespace
}  // namespace gemmd
