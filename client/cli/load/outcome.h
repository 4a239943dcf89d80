// What a load test saw.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/load/load.h"
#include "tensor/timing.h"

namespace gemmd::load {

inline constexpr std::array<double, 12> kPercentiles = {0,  25, 50,   75,   90,    95,
                                                        98, 99, 99.5, 99.9, 99.99, 100};

struct Counts {
  int64_t answered = 0;
  int64_t failed = 0;
  int64_t checked = 0;
  int64_t wrong = 0;

  Counts& operator+=(const Counts& other);
};

// What the replies said, as means over requests, except that `batch_size` is a mean over batches.
struct ServerSummary {
  Timing timing;
  double batch_size = 0;
  std::string kernels;
  std::string device;
};

struct Summary {
  Counts counts;
  std::map<absl::StatusCode, int64_t> failures;
  absl::Status first_failure;
  double seconds = 0;  // From the first request after the warm-up to the last answer.
  double mean_us = 0;
  std::array<double, kPercentiles.size()> percentiles_us{};
  std::optional<ServerSummary> server;

  double PerSecond() const;
  // `percentile` must be one of kPercentiles.
  double LatencyUs(double percentile) const;
  // An error unless there were answers, no request failed, and every answer that was checked was right.
  absl::Status Verdict() const;
};

struct Outcome {
  Load load;
  Summary total;
  std::vector<Summary> kinds;  // As in the Workload.
  int64_t unsent = 0;          // An open loop's arrivals that were still waiting for room at the end.
  int64_t resent = 0;          // Attempts after a request's first.
  double generator_cores = 0;  // This process's use of the CPU meanwhile.
};

}  // namespace gemmd::load
