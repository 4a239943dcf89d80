// Admits jobs, batches them, and runs them on the device's streams.
#pragma once

#include <memory>

#include "server/engine/lane.h"

namespace gemmd {

// Of the operands that are in host memory.
int64_t InlineBytes(Job& job);

// Short jobs have a lane of their own, so that no number of long ones keeps them from a stream. Thread-safe.
class Engine {
 public:
  // `resources` and the jobs' kernels must outlive the engine. Its destructor finishes every job it admitted.
  static absl::StatusOr<std::unique_ptr<Engine>> Create(Resources& resources, EngineOptions options);

  // Reserves the job's operands and result, and queues it. If the queue is full, waiting jobs of a lower
  // priority are refused to make room. After an error, `job->done` is never called.
  absl::Status Submit(std::unique_ptr<Job> job);

  // The same, but a short job wakes no thread, which could take longer than the job itself. Follow it with
  // Help() or Wake().
  absl::Status Enqueue(std::unique_ptr<Job> job);

  // Runs and answers one short batch on this thread, if one can start. Hold no lock that a job's `done`
  // takes. On the CPU even a short batch can take milliseconds, so there it only wakes.
  void Help() { resources_.device->info().is_gpu() ? express_->Help() : Wake(); }
  void Wake() { express_->Wake(); }

  // Jobs that have been admitted and not yet started.
  int64_t waiting() const { return express_->waiting() + bulk_->waiting(); }

 private:
  Engine(Resources& resources, EngineOptions options) : resources_(resources), options_(std::move(options)) {}

  absl::StatusOr<std::unique_ptr<Lane>> MakeLane(bool express);
  absl::Status Admit(Job& job);
  absl::StatusOr<Reservation> ReserveQueue(int64_t bytes, int priority);

  Resources& resources_;
  const EngineOptions options_;
  std::unique_ptr<Lane> express_;
  std::unique_ptr<Lane> bulk_;
};

}  // namespace gemmd
