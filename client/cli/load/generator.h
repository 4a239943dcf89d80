// Drives a server with a load.
#pragma once

#include <functional>

#include "client/cli/load/outcome.h"
#include "client/cli/load/target.h"

namespace gemmd::load {

struct Progress {
  absl::Duration elapsed;  // The warm-up included.
  Counts counts;
};

// Called ten times a second, on the thread that called Generate. Returning false ends the sending.
using Observer = std::function<bool(const Progress&)>;

// Fails only if it cannot connect; requests that fail are in the outcome. A request that is dropped, or whose
// weight a replica lacks, is sent again. UNAVAILABLE that lasts, or a stream that fails in another way, ends
// the run early. Answers still missing a minute (or the load's timeout) after the end have failed.
absl::StatusOr<Outcome> Generate(const Target& target, const Load& load, const Observer& observer = nullptr);

}  // namespace gemmd::load
