// Jobs that run as one product: several small ones merged, or a single one of any size.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/execution.h"
#include "server/engine/staging.h"
#include "server/engine/track.h"

namespace gemmd {

// The work in one slice: about a fifth of a millisecond of BF16 on an H100, and a few tens of milliseconds on
// a CPU. A short job may wait for two slices, since a running kernel keeps its multiprocessors.
inline int64_t SliceFlops(const DeviceInfo& device) { return int64_t{1} << (device.is_gpu() ? 37 : 32); }

// Two for each multiply-add. A double, since the count need not fit in 64 bits.
inline double Flops(const Product& product) {
  return 2 * static_cast<double>(product.result.elements()) * static_cast<double>(product.k);
}

// What a finished batch did.
struct BatchWork {
  std::string_view kernel;
  int jobs = 0;
  double flops = 0;
  int64_t bytes = 0;  // Of its operands and results, with those that its jobs shared counted once.
};

// Used by one thread at a time. It may move to another track between slices.
class Batch {
 public:
  explicit Batch(std::vector<std::unique_ptr<Job>> jobs) : jobs_(std::move(jobs)) {}

  Jobs jobs() const { return jobs_; }

  // Runs the next slice and waits for it. The first slice also copies the operands in, and the last copies
  // the result out. Jobs that were cancelled or are past their deadline are answered instead of run.
  absl::Status RunSlice(Resources& resources, const Track& track, absl::Time now);

  bool finished() const { return jobs_.empty() || (slices_ && next_slice_ >= slices_->count()); }

  // Needs finished(), and a job that was not dropped.
  BatchWork work() const;

  // Answers every job, with its rows of the result or with the error `status`.
  void Complete(Resources& resources, const absl::Status& status, absl::Time now);

 private:
  void DropAbandoned(absl::Time now);
  absl::Status Prepare(Resources& resources);
  absl::StatusOr<Timing> Run(const Slice& slice, const Track& track, Workspace& workspace);
  std::vector<absl::Cord> ShareResult(Budget& lent);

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
