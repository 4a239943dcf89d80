// Validates a MatmulRequest, whole or in chunks, into a Job. Nothing past here sees protobuf.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "gemmd/v1/matmul.pb.h"
#include "server/rpc/backend.h"
#include "server/store/upload.h"

namespace gemmd {

// Keeping a result is a write.
Role RoleFor(const v1::MatmulRequest& request);

class JobParser {
 public:
  // Checks all that the first message says before it allocates anything. With `more`, the last step's inline
  // tensors may be incomplete, and go straight to the device as their chunks arrive.
  static absl::StatusOr<JobParser> Begin(const Backend& backend, const v1::MatmulRequest& request, bool more);

  absl::Status Continue(const v1::MatmulRequest& chunk);

  // Call it once.
  absl::StatusOr<std::unique_ptr<Job>> Finish();

 private:
  absl::Status ParseStep(const Backend& backend, const v1::MatmulRequest& request, size_t index, bool more);
  absl::Status BeginUploads(Resources& resources, const v1::MatmulRequest& request);
  Step& last() { return job_->steps.back(); }

  std::unique_ptr<Job> job_ = std::make_unique<Job>();
  std::vector<Tensor> inputs_;
  Reservation waiting_;  // For the tensors that are whole, while others' chunks arrive.
  // By the last step's operand. The job has those without one already.
  std::array<std::optional<TensorSpec>, 4> to_upload_;
  std::array<std::unique_ptr<Upload>, 4> uploads_;
};

// A whole request, whose result must fit in one message too.
absl::StatusOr<std::unique_ptr<Job>> ParseUnaryJob(const Backend& backend, const v1::MatmulRequest& request);

}  // namespace gemmd
