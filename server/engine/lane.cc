#include "server/engine/lane.h"

#include <utility>

namespace gemmd {

Lane::Lane(Resources& resources, const EngineOptions& options, std::vector<Track> tracks)
    : resources_(resources),
      options_(options),
      idle_(std::move(tracks)),
      workers_(options.threads_for_a_stream * idle_.size()) {
  for (std::jthread& worker : workers_) {
    worker = std::jthread([this] {
      while (AwaitTurn()) TakeTurn();
    });
  }
}

Lane::~Lane() {
  const absl::MutexLock lock(mutex_);
  stopping_ = true;
  wake_.SignalAll();
}

void Lane::Add(std::unique_ptr<Job> job) {
  const absl::MutexLock lock(mutex_);
  batcher_.Add(std::move(job));
  Update();
}

void Lane::Wake() {
  if (can_start_) wake_.Signal();
}

void Lane::Help() {
  if (!can_start_) return;
  TakeTurn();
  Wake();
}

int64_t Lane::waiting() {
  const absl::MutexLock lock(mutex_);
  return batcher_.waiting();
}

std::unique_ptr<Job> Lane::Shed(int priority) {
  const absl::MutexLock lock(mutex_);
  std::unique_ptr<Job> job = batcher_.Shed(priority);
  Update();
  return job;
}

bool Lane::AwaitTurn() {
  const absl::MutexLock lock(mutex_);
  while (!can_start_ && !stopping_) wake_.Wait(&mutex_);
  return can_start_;
}

void Lane::TakeTurn() {
  Batcher::Turn turn;
  Track track;
  {
    const absl::MutexLock lock(mutex_);
    if (!can_start_) return;
    turn = batcher_.Next();
    track = std::move(idle_.back());
    idle_.pop_back();
    Update();
  }
  Wake();
  const absl::Status status = turn.batch->RunTurn(resources_, track, options_.clock->TimeNow());
  if (absl::IsUnavailable(status)) options_.on_device_lost(status);
  const std::unique_ptr<Batch> ended =
      !status.ok() || turn.batch->finished() ? std::move(turn.batch) : nullptr;
  {
    const absl::MutexLock lock(mutex_);
    batcher_.EndTurn(std::move(turn));
    idle_.push_back(std::move(track));
    Update();
  }
  if (ended == nullptr || ended->jobs().empty()) return;
  Wake();  // The queue's next batch starts while this one is answered.
  if (status.ok()) options_.on_batch(ended->work());
  ended->Complete(resources_, status, options_.clock->TimeNow());
}

}  // namespace gemmd
