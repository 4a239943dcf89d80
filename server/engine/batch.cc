#include "server/engine/batch.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace gemmd {
namespace {

// About half a millisecond of BF16 on an H100, and a few tens of milliseconds on a CPU.
constexpr int64_t kGpuSliceFlops = int64_t{1} << 38;
constexpr int64_t kCpuSliceFlops = int64_t{1} << 32;

enum Mark : uint8_t { kStart, kCopiedIn, kComputed, kCopiedOut };

absl::Status Abandonment(const Job& job, absl::Time now) {
  if (now >= job.deadline) return absl::DeadlineExceededError("the deadline passed before the product ended");
  if (job.cancelled != nullptr && *job.cancelled) return absl::CancelledError("the caller cancelled");
  return absl::OkStatus();
}

}  // namespace

absl::Status Batch::RunSlice(Resources& resources, Stream& stream, absl::Time now) {
  // Once staged, merged jobs' rows are in place, and they end together.
  if (!slices_ || jobs_.size() == 1) DropAbandoned(now);
  if (jobs_.empty()) return absl::OkStatus();
  if (!slices_) {
    started_ = now;
    ABSL_RETURN_IF_ERROR(Prepare(resources));
    slices_.emplace(product_, resources.device->info().is_gpu() ? kGpuSliceFlops : kCpuSliceFlops);
  }
  if (finished()) return absl::OkStatus();
  Workspace workspace(resources.device_pool);
  absl::Status status = Queue(*slices_, stream, workspace);
  status.Update(stream.Synchronize());  // Even after a failure, since queued work may be using the buffers.
  ABSL_RETURN_IF_ERROR(status);
  return AddTimes(stream);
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

absl::Status Batch::Queue(const Slicer& slices, Stream& stream, Workspace& workspace) {
  const Job& first = *jobs_.front();
  void* result = first.result_on_device ? first.device_result->tensor.view().data : device_result_.get();
  ABSL_RETURN_IF_ERROR(stream.Mark(kStart));
  if (next_slice_ == 0)
    ABSL_RETURN_IF_ERROR(stream.Copy(operands_.device.get(), operands_.pinned.get(), operands_.bytes));
  ABSL_RETURN_IF_ERROR(stream.Mark(kCopiedIn));
  ABSL_RETURN_IF_ERROR(
      QueueSlice(product_, first.plan, slices[next_slice_++], operands_.views, result, stream, workspace));
  ABSL_RETURN_IF_ERROR(stream.Mark(kComputed));
  if (finished() && !first.result_on_device) {
    ABSL_RETURN_IF_ERROR(stream.Copy(pinned_result_.get(), result, product_.result.TotalBytes()));
  }
  return stream.Mark(kCopiedOut);
}

absl::Status Batch::AddTimes(Stream& stream) {
  for (int mark = kStart; absl::Duration* stage : {&timing_.copy_in, &timing_.kernel, &timing_.copy_out}) {
    ABSL_ASSIGN_OR_RETURN(const absl::Duration time, stream.Between(mark, mark + 1));
    *stage += time;
    ++mark;
  }
  return absl::OkStatus();
}

void Batch::Complete(const absl::Status& status, absl::Time now) {
  operands_ = {};
  device_result_.reset();
  int64_t offset = 0;
  for (const std::unique_ptr<Job>& job : jobs_) {
    absl::StatusOr<Operand> result = status.ok() ? ResultOf(*job, offset) : status;
    offset += job->product.result.TotalBytes();
    job->operands = {};  // A caller that has its answer finds the memory of a deleted operand free.
    if (!result.ok()) {
      job->done(result.status());
      continue;
    }
    Timing timing = timing_;
    timing.queue = started_ - job->admitted;
    timing.total = now - job->admitted;
    job->done(Reply{.reservation = std::move(job->reservation),
                    .result = *std::move(result),
                    .timing = timing,
                    .kernel = job->plan.kernel->name(),
                    .batch_size = static_cast<int>(jobs_.size())});
  }
}

absl::StatusOr<Operand> Batch::ResultOf(Job& job, int64_t offset) {
  if (job.result_on_device) return std::move(job.device_result);
  const std::string_view bytes(reinterpret_cast<const char*>(pinned_result_.get()) + offset,
                               job.product.result.TotalBytes());
  // A large result is sent from the pinned buffer itself. Small and merged ones are copied, so that a slow
  // reader holds no more memory than was reserved for it.
  if (jobs_.size() == 1 && bytes.size() >= BufferPool::kSmallestBytes) {
    return Tensor::Create(job.product.result,
                          {absl::MakeCordFromExternal(bytes, [owner = std::move(pinned_result_)] {})});
  }
  return Tensor::Create(job.product.result, {absl::Cord(std::string(bytes))});
}

}  // namespace gemmd
