// Gathers a batch's inline operands into one pinned buffer, so that one copy takes them all to the device.
#pragma once

#include <memory>

#include "absl/types/span.h"
#include "server/engine/job.h"
#include "server/engine/resources.h"

namespace gemmd {

using Jobs = absl::Span<const std::unique_ptr<Job>>;

// Whether every step is just the same number of the job's own rows against one stored matrix, so that other
// jobs' rows can follow them.
bool StacksByRows(const Job& job);

struct StagedOperands {
  Buffer pinned;
  Buffer device;
  int64_t bytes = 0;
  PerStep<Operands<TensorView>> views;  // On the device, once `pinned` has been copied there.
};

// Stacks the jobs' A and C. Everything else is the first job's. Several jobs must all stack by rows.
// `results` says where each step's result will be.
absl::StatusOr<StagedOperands> StageOperands(Jobs jobs, absl::Span<std::byte* const> results,
                                             Resources& resources);

}  // namespace gemmd
