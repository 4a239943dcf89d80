// Jobs that run as one product: several small ones merged, or a single one of any size.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/execution.h"
#include "server/engine/staging.h"

namespace gemmd {

// Used by one thread at a time. It may move to another stream between slices.
class Batch {
 public:
  explicit Batch(std::vector<std::unique_ptr<Job>> jobs) : jobs_(std::move(jobs)) {}

  Jobs jobs() const { return jobs_; }

  // Runs the next slice and waits for it. The first slice also copies the operands in, and the last copies
  // the result out. Jobs that were cancelled or are past their deadline are answered instead of run.
  absl::Status RunSlice(Resources& resources, Stream& stream, absl::Time now);

  bool finished() const { return jobs_.empty() || (slices_ && next_slice_ >= slices_->count()); }

  // Answers every job, with its rows of the result or with the error `status`.
  void Complete(const absl::Status& status, absl::Time now);

 private:
  void DropAbandoned(absl::Time now);
  absl::Status Prepare(Resources& resources);
  absl::Status Queue(const Slicer& slices, Stream& stream, Workspace& workspace);
  absl::Status AddTimes(Stream& stream);
  absl::StatusOr<Operand> ResultOf(Job& job, int64_t offset);

  std::vector<std::unique_ptr<Job>> jobs_;

  // Set by Prepare.
  absl::Time started_;
  Product product_;
  std::optional<Slicer> slices_;
  StagedOperands operands_;
  Buffer device_result_;
  Buffer pinned_result_;

  int64_t next_slice_ = 0;
  Timing timing_;
};

}  // namespace gemmd
