#include "client/cpp/backoff.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/strings/match.h"
#include "proto/status.h"
#include "tensor/retry_hint.h"

namespace gemmd {
namespace {

constexpr int kImmediateRetries = 2;  // The next replica is probably well.
constexpr absl::Duration kFirstPause = absl::Milliseconds(4);
constexpr int kMostDoublings = 6;

}  // namespace

absl::Status FromCall(const grpc::Status& status) {
  absl::Status result = wire::FromGrpc(status);
  const bool reset = (absl::IsInternal(result) || absl::IsUnknown(result)) &&
                     (absl::StrContains(result.message(), "RST_STREAM") ||
                      absl::StrContains(result.message(), "Stream removed"));
  return reset || absl::IsCancelled(result) ? absl::UnavailableError(result.message()) : result;
}

std::optional<absl::Duration> Backoff::Next(const absl::Status& failure, absl::Duration patience) {
  absl::Duration pause = absl::Milliseconds(RetryHintMs(failure));
  if (pause == absl::ZeroDuration() && !absl::IsUnavailable(failure)) return std::nullopt;
  if (const int doublings = failures_++ - kImmediateRetries; doublings >= 0) {
    // At random, so that callers who failed together do not return together.
    pause += kFirstPause * (1 << std::min(doublings, kMostDoublings)) *
             absl::Uniform(absl::InsecureBitGen(), 0.5, 1.0);
  }
  waited_ += pause;
  return waited_ < patience ? std::optional(pause) : std::nullopt;
}

}  // namespace gemmd
