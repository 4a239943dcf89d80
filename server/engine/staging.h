// Gathers a batch's inline operands into one pinned buffer, so that one copy takes them all to the device.
#pragma once

#include <memory>

#include "absl/types/span.h"
#include "server/engine/job.h"
#include "server/engine/resources.h"

namespace gemmd {

using Jobs = absl::Span<const std::unique_ptr<Job>>;

// Whether the job is just inline rows against one matrix B, so that other jobs' rows can follow its own.
bool StacksByRows(const Job& job);

struct StagedOperands {
  Buffer pinned;
  Buffer device;
  int64_t bytes = 0;
  Operands<TensorView> views;  // On the device, once `pinned` has been copied there.
};

// Stacks the jobs' A and C. Everything else is the first job's. Several jobs must all stack by rows.
absl::StatusOr<StagedOperands> StageOperands(Jobs jobs, Resources& resources);

}  // namespace gemmd
