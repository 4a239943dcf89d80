// Admits jobs, batches them, and runs them on the device's streams.
#pragma once

#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock_interface.h"
#include "server/engine/batcher.h"

namespace gemmd {

// Each stream has a thread, which takes a batch, stages it, waits for the device and answers its jobs. So one
// batch's copies and replies overlap another's kernel. Thread-safe.
class Engine {
 public:
  struct Options {
    int streams = 1;
    absl::Clock* clock = &absl::Clock::GetRealClock();
    std::function<void(int jobs)> on_batch = [](int) {};  // Before it is answered.
    std::function<void(const absl::Status&)> on_device_lost = [](const absl::Status&) {
    };  // Nothing more can run.
  };

  // `resources` and the jobs' kernels must outlive the engine.
  static absl::StatusOr<std::unique_ptr<Engine>> Create(Resources& resources, Options options);

  // Finishes every job that was admitted.
  ~Engine();

  // Reserves the job's operands and result, and queues it. After an error, `job->done` is never called.
  absl::Status Submit(std::unique_ptr<Job> job) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  Engine(Resources& resources, Options options) : resources_(resources), options_(std::move(options)) {}

  absl::Status Admit(Job& job);
  void Work(Stream& stream) ABSL_LOCKS_EXCLUDED(mutex_);
  bool ShouldWake() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return batcher_.has_work() || stopping_; }

  Resources& resources_;
  const Options options_;

  absl::Mutex mutex_;
  Batcher batcher_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::vector<std::jthread> workers_;
};

}  // namespace gemmd
