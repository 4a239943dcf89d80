// Times every contender under every scenario, and gemmd at rest.
#pragma once

#include "bench/service/recorder.h"
#include "bench/service/settings.h"

namespace gemmd::bench {

constexpr const char* kIdle = "idle";

// A peer that does not start, or a load that fails, is recorded as a failure, and the rest go on.
absl::Status Compare(const Settings& settings, Recorder& recorder);

}  // namespace gemmd::bench
