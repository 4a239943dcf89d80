#include "proto/status.h"

#include <string>

#include "tensor/retry_hint.h"

namespace gemmd::wire {

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

void Encode(const absl::Status& status, v1::Error& message) {
  message.set_code(status.raw_code());
  message.set_message(status.message());
  message.set_retry_after_ms(RetryHintMs(status));
}

absl::Status Decode(const v1::Error& message) {
  return WithRetryHint({static_cast<absl::StatusCode>(message.code()), message.message()},
                       message.retry_after_ms());
}

}  // namespace gemmd::wire
