// Whether gemmd's memory stays put. Each test starts a server of its own, which no other load has grown.
#pragma once

#include "bench/service/recorder.h"
#include "bench/service/settings.h"

namespace gemmd::bench {

constexpr const char* kSoak = "soak";
constexpr const char* kOverload = "overload";

// Host and GPU memory after a warm-up, and again after a long run of mixed requests on calls and streams,
// all beside a Churn.
absl::Status RunSoak(const Settings& settings, Recorder& recorder);

// The peak of host memory while callers keep ten times the queue's capacity open.
absl::Status RunOverload(const Settings& settings, Recorder& recorder);

}  // namespace gemmd::bench
