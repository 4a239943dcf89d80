// Statuses on the wire, with their retry hints.
#pragma once

#include <grpcpp/support/status.h>

#include "absl/status/status.h"
#include "gemmd/v1/matmul.pb.h"

namespace gemmd::wire {

// The trailer in which gRPC's own retry policy looks for a hint.
constexpr const char* kRetryTrailer = "grpc-retry-pushback-ms";

grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

void Encode(const absl::Status& status, v1::Error& message);
absl::Status Decode(const v1::Error& message);

}  // namespace gemmd::wire
