#include "server/engine/batch.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace gemmd {
namespace {

absl::Status Abandonment(const Job& job, absl::Time now) {
  if (now >= job.deadline) return absl::DeadlineExceededError("the deadline passed before the product ended");
  if (job.cancelled != nullptr && *job.cancelled) return absl::CancelledError("the caller cancelled");
  return absl::OkStatus();
}

}  // namespace

absl::Status Batch::RunSlice(Resources& resources, const Track& track, absl::Time now) {
  // Once staged, merged jobs' rows are in place, and they end together.
  if (!slices_ || jobs_.size() == 1) DropAbandoned(now);
  if (jobs_.empty()) return absl::OkStatus();
  const Activity::Span on_device(resources.activity);
  if (!slices_) {
    started_ = now;
    ABSL_RETURN_IF_ERROR(Prepare(resources));
    slices_.emplace(product_, SliceFlops(resources.device->info()));
  }
  if (finished()) return absl::OkStatus();
  Workspace workspace(resources.device_pool);
  const absl::StatusOr<Timing> timing = Run((*slices_)[next_slice_++], track, workspace);
  if (!timing.ok()) {
    // Work that was queued may be using the buffers. A lost device matters more than the first failure.
    ABSL_RETURN_IF_ERROR(track.stream->Synchronize());
    return timing.status();
  }
  for (const auto& [name, stage] : kTimingStages) timing_.*stage += *timing.*stage;
  return absl::OkStatus();
}

void Batch::DropAbandoned(absl::Time now) {
  std::erase_if(jobs_, [&](const std::unique_ptr<Job>& job) {
    const absl::Status status = Abandonment(*job, now);
    if (!status.ok()) job->done(status);
    return !status.ok();
  });
}

absl::Status Batch::Prepare(Resources& resources) {
  product_ = jobs_.front()->product;
  for (const std::unique_ptr<Job>& job : jobs().subspan(1)) product_.m += job->product.m;
  if (jobs_.size() > 1) product_.result.shape = {product_.m, product_.n};
  ABSL_ASSIGN_OR_RETURN(operands_, StageOperands(jobs_, resources));
  if (jobs_.front()->result_on_device) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(device_result_, resources.device_pool.Take(product_.result.TotalBytes()));
  ABSL_ASSIGN_OR_RETURN(pinned_result_, resources.pinned_pool.Take(product_.result.TotalBytes()));
  return absl::OkStatus();
}

absl::StatusOr<Timing> Batch::Run(const Slice& slice, const Track& track, Workspace& workspace) {
  const Job& first = *jobs_.front();
  void* result = first.result_on_device ? first.device_result->tensor.view().data : device_result_.get();
  const int64_t bytes_in = next_slice_ == 1 ? operands_.bytes : 0;
  const int64_t bytes_out = finished() && !first.result_on_device ? product_.result.TotalBytes() : 0;
  RoundTrip& trip = track.Fastest(std::holds_alternative<TensorHandle>(first.operands.b));
  ABSL_RETURN_IF_ERROR(trip.CopyIn({operands_.device.get(), operands_.pinned.get(), bytes_in}));
  ABSL_RETURN_IF_ERROR(
      QueueSlice(product_, first.plan, slice, operands_.views, result, *track.stream, workspace));
  ABSL_RETURN_IF_ERROR(trip.CopyOut({pinned_result_.get(), result, bytes_out}));
  return trip.Wait();
}

BatchWork Batch::work() const {
  const Job& first = *jobs_.front();
  int64_t bytes = product_.result.TotalBytes() + SpecOf(first.operands.b).TotalBytes();
  if (first.operands.bias) bytes += SpecOf(*first.operands.bias).TotalBytes();
  for (const std::unique_ptr<Job>& job : jobs_) {
    bytes += SpecOf(job->operands.a).TotalBytes();
    if (job->operands.c) bytes += SpecOf(*job->operands.c).TotalBytes();
  }
  return {first.plan.kernel->name(), static_cast<int>(jobs_.size()), Flops(product_), bytes};
}

void Batch::Complete(Resources& resources, const absl::Status& status, absl::Time now) {
  operands_ = {};
  device_result_.reset();
  // A caller that has its answer finds the memory of a deleted operand free.
  for (const std::unique_ptr<Job>& job : jobs_) job->operands = {};
  if (!status.ok()) {
    for (const std::unique_ptr<Job>& job : jobs_) job->done(status);
    return;
  }
  std::vector<absl::Cord> rows =
      pinned_result_ != nullptr ? ShareResult(resources.lent) : std::vector<absl::Cord>();
  for (size_t i = 0; i < jobs_.size(); ++i) {
    Job& job = *jobs_[i];
    Reply reply{.reservation = std::move(job.reservation),
                .result = std::move(job.device_result),
                .timing = timing_,
                .kernel = job.plan.kernel->name(),
                .batch_size = static_cast<int>(jobs_.size())};
    if (!job.result_on_device) reply.result = *Tensor::Create(job.product.result, {std::move(rows[i])});
    reply.timing.queue = started_ - job.admitted;
    reply.timing.total = now - job.admitted;
    job.done(std::move(reply));
  }
}

// Replies are sent from the pinned buffer itself. A small or merged one then holds more than was reserved for
// it, so if slow readers have used up the allowance for that, it gets a copy.
std::vector<absl::Cord> Batch::ShareResult(Budget& lent) {
  const int64_t bytes = product_.result.TotalBytes();
  if (jobs_.size() == 1 && bytes >= BufferPool::kSmallestBytes)
    return {CordOf(std::move(pinned_result_), bytes)};
  const auto* next = reinterpret_cast<const char*>(pinned_result_.get());
  absl::StatusOr<Reservation> allowance = lent.Reserve(BufferPool::SizeClass(bytes));
  const auto owner = allowance.ok() ? std::make_shared<std::pair<Buffer, Reservation>>(
                                          std::move(pinned_result_), *std::move(allowance))
                                    : nullptr;
  std::vector<absl::Cord> rows;
  rows.reserve(jobs_.size());
  for (const std::unique_ptr<Job>& job : jobs_) {
    const std::string_view own(next, job->product.result.TotalBytes());
    rows.push_back(owner != nullptr ? absl::MakeCordFromExternal(own, [owner] {}) : absl::Cord(own));
    next += own.size();
  }
  return rows;
}

}  // namespace gemmd
