// Validates a MatmulRequest, whole or in chunks, into a Job. Nothing past here sees protobuf.
#pragma once

#include <memory>

#include "gemmd/v1/matmul.pb.h"
#include "server/rpc/backend.h"
#include "server/store/upload.h"

namespace gemmd {

class JobParser {
 public:
  // Checks all that the first message says before it allocates anything. With `more`, inline tensors may
  // be incomplete, and go straight to the device as their chunks arrive.
  static absl::StatusOr<JobParser> Begin(const Backend& backend, const v1::MatmulRequest& request, bool more);

  absl::Status Continue(const v1::MatmulRequest& chunk);

  // Call it once.
  absl::StatusOr<std::unique_ptr<Job>> Finish();

 private:
  struct Input {
    TensorSpec spec;
    std::optional<Operand> operand;  // Empty while it is uploading.
    const v1::Tensor* first_chunk = nullptr;
    std::unique_ptr<Upload> upload;
  };

  static absl::StatusOr<Input> ParseOperand(const v1::Operand& operand, bool more, TensorStore& store);

  JobParser(Operands<Input> inputs, std::unique_ptr<Job> job)
      : inputs_(std::move(inputs)), job_(std::move(job)) {}

  Operands<Input> inputs_;
  std::unique_ptr<Job> job_;
};

// A whole request, whose result must fit in one message too.
absl::StatusOr<std::unique_ptr<Job>> ParseUnaryJob(const Backend& backend, const v1::MatmulRequest& request);

}  // namespace gemmd
