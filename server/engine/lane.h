// A batcher with the streams and threads that run its batches.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock_interface.h"
#include "server/engine/batcher.h"

namespace gemmd {

struct EngineOptions {
  int streams = 1;               // In each lane.
  int threads_for_a_stream = 2;  // One that is answering holds no stream.
  absl::Clock* clock = &absl::Clock::GetRealClock();
  // Called before a batch that succeeded is answered.
  std::function<void(const BatchWork&)> on_batch = [](const BatchWork&) {};
  // Called when nothing more can run.
  std::function<void(const absl::Status&)> on_device_lost = [](const absl::Status&) {};
};

// Any thread may take a turn: it borrows a track, stages a batch, waits for the device, gives the track back
// and answers the jobs. So one batch's copies and replies overlap another's kernel. The lane's own threads
// take the turns that no other does. Thread-safe.
class Lane {
 public:
  // Both references must outlive it.
  Lane(Resources& resources, const EngineOptions& options, std::vector<Track> tracks);

  // Finishes every job that was added.
  ~Lane();

  // Follow it with Wake() or Help().
  void Add(std::unique_ptr<Job> job) ABSL_LOCKS_EXCLUDED(mutex_);

  // Has one of the lane's threads take a turn, if one can start.
  void Wake();

  // Takes a turn on this thread, if one can start.
  void Help() ABSL_LOCKS_EXCLUDED(mutex_);

  // See Batcher.
  int64_t waiting() ABSL_LOCKS_EXCLUDED(mutex_);
  std::unique_ptr<Job> Shed(int priority) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  bool AwaitTurn() ABSL_LOCKS_EXCLUDED(mutex_);
  void TakeTurn() ABSL_LOCKS_EXCLUDED(mutex_);
  void Update() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { can_start_ = batcher_.has_work() && !idle_.empty(); }

  Resources& resources_;
  const EngineOptions& options_;

  absl::Mutex mutex_;
  absl::CondVar wake_;
  Batcher batcher_ ABSL_GUARDED_BY(mutex_);
  std::vector<Track> idle_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<bool> can_start_ = false;  // Written under the lock.

  std::vector<std::jthread> workers_;
};

}  // namespace gemmd
