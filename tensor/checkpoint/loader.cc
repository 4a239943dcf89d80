#include "tensor/checkpoint/loader.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <numeric>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/synchronization/mutex.h"
#include "tensor/checkpoint/progress.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

// Asks `admit` before each read, with its length.
class WatchedSource final : public TensorSource {
 public:
  WatchedSource(const TensorSource& source, std::function<bool(int64_t)> admit)
      : source_(source), admit_(std::move(admit)) {}

  const TensorSpec& spec() const override { return source_.spec(); }
  absl::StatusOr<absl::Cord> Read(Part part, int64_t offset, int64_t bytes) const override {
    if (!admit_(bytes)) return absl::CancelledError();
    return source_.Read(part, offset, bytes);
  }

 private:
  const TensorSource& source_;
  std::function<bool(int64_t)> admit_;
};

// Hands tensors to workers, largest first: that keeps them busy to the end, and converts the large ones while
// there is most room.
class Queue {
 public:
  Queue(const Checkpoint& checkpoint, const std::atomic<bool>& stop, const StoreTensor& store)
      : tensors_(checkpoint.tensors), stop_(stop), store_(store), order_(tensors_.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater(),
                             [&](size_t index) { return tensors_[index].source->spec().TotalBytes(); });
  }

  void Work(int worker) {
    for (size_t turn = next_turn_++; Wanted(turn); turn = next_turn_++) {
      absl::Status status;
      {
        const absl::ReaderMutexLock together(room_);
        status = Attempt(worker, turn);
      }
      // Converting a tensor takes room for a while, so one may fit alone that did not fit beside others.
      if (absl::IsResourceExhausted(status)) {
        const absl::MutexLock alone(room_);
        status = Attempt(worker, turn);
      }
      if (!status.ok()) Fail(turn, status);
    }
  }

  int64_t done_bytes() const { return done_bytes_; }

  absl::Status Outcome() {
    if (stop_) return absl::CancelledError("loading was interrupted");
    const absl::MutexLock lock(failure_mutex_);
    return failure_;
  }

 private:
  // Only turns after a failure are given up, so the same input always gets the same error.
  bool Wanted(size_t turn) const { return turn < end_turn_ && !stop_; }

  absl::Status Attempt(int worker, size_t turn) {
    int64_t read_bytes = 0;
    const WatchedSource source(*tensors_[order_[turn]].source, [&](int64_t bytes) {
      read_bytes += bytes;
      done_bytes_ += bytes;
      return Wanted(turn);
    });
    absl::Status status = store_(worker, order_[turn], source);
    if (!status.ok()) done_bytes_ -= read_bytes;
    return status;
  }

  void Fail(size_t turn, const absl::Status& status) {
    const absl::MutexLock lock(failure_mutex_);
    if (turn >= end_turn_) return;
    end_turn_ = turn;
    failure_ = WithContext(tensors_[order_[turn]].origin, status);
  }

  const std::vector<CheckpointTensor>& tensors_;
  const std::atomic<bool>& stop_;
  const StoreTensor& store_;
  std::vector<size_t> order_;  // The index of the tensor for each turn.
  std::atomic<size_t> next_turn_ = 0;
  std::atomic<size_t> end_turn_ = order_.size();
  std::atomic<int64_t> done_bytes_ = 0;
  absl::Mutex room_;
  absl::Mutex failure_mutex_;
  absl::Status failure_ ABSL_GUARDED_BY(failure_mutex_);
};

}  // namespace

absl::StatusOr<std::string> Load(const Checkpoint& checkpoint, const LoadOptions& options,
                                 const StoreTensor& store) {
  int64_t total_bytes = 0;
  for (const CheckpointTensor& tensor : checkpoint.tensors) total_bytes += tensor.source->spec().TotalBytes();
  Progress progress(options.program, options.log, total_bytes);
  for (const std::string& note : checkpoint.notes) progress.Say(note);

  Queue queue(checkpoint, options.stop, store);
  std::vector<std::future<void>> workers(options.workers);
  for (int worker = 0; worker < options.workers; ++worker)
    workers[worker] = std::async(std::launch::async, &Queue::Work, &queue, worker);
  for (const std::future<void>& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready)
      progress.Show(queue.done_bytes());
  }
  ABSL_RETURN_IF_ERROR(queue.Outcome());
  return progress.Summary(std::ssize(checkpoint.tensors));
}

}  // namespace gemmd
