// Which failures are worth another attempt, and when.
//
// gRPC's own retry policy stops at five attempts, gives up on a call once it has sent 256 KiB or had a
// response, and cannot see the failure of one request on a stream.
#pragma once

#include <grpcpp/support/status.h>

#include <optional>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace gemmd {

// The status of a call that its caller did not cancel. However a server or a proxy dropped it, that is
// UNAVAILABLE.
absl::Status FromCall(const grpc::Status& status);

// The pauses between one call's attempts.
class Backoff {
 public:
  // Empty if `failure` is neither UNAVAILABLE nor has a retry hint, or if the pauses would add up to
  // `patience`.
  std::optional<absl::Duration> Next(const absl::Status& failure, absl::Duration patience);

 private:
  int failures_ = 0;
  absl::Duration waited_;
};

}  // namespace gemmd
