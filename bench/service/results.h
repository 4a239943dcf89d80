// The benchmark's figures.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/load/outcome.h"

namespace gemmd::bench {

struct Row {
  std::string load;
  std::string implementation;
  load::Outcome outcome;
  double server_cores = 0;
};

struct Growth {
  int64_t before_bytes = 0;
  int64_t after_bytes = 0;
};

struct Soak {
  int64_t requests = 0;
  Growth host;
  Growth resting_host;  // A moment after each load has ended.
  std::optional<Growth> gpu;
};

struct Overload {
  Growth host;  // From before the load to the peak.
  int64_t bound_bytes = 0;
  int64_t refused = 0;
};

struct Results {
  std::vector<Row> rows;
  std::optional<double> idle_cores;
  std::optional<Soak> soak;
  std::optional<Overload> overload;
  std::vector<absl::Status> failures;
};

}  // namespace gemmd::bench
