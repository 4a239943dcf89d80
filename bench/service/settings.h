// What the benchmark was asked to do.
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "client/cli/load/load.h"

namespace gemmd::bench {

inline bool Matches(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(
      patterns, [&](const std::string& pattern) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
}

struct Settings {
  bool Chooses(const std::string& implementation) const { return Matches(implementations, implementation); }

  std::vector<std::string> implementations = {"*"};  // Shell patterns, as are the loads.
  std::vector<std::string> loads = {"*"};
  int64_t width = 4096;  // The weight is width × width.
  load::Load base = {.warm_up = absl::Milliseconds(250), .duration = absl::Seconds(1), .check_every = 16};
  int64_t soak_requests = 1'000'000;

  std::vector<std::string> gemmd_flags;
  std::vector<std::string> gemmd_environment;  // NAME=VALUE
  std::filesystem::path gemmd;
  std::filesystem::path peers;    // The folder of the Python server and Triton's model.
  std::filesystem::path scratch;  // For the servers' logs and files.
};

}  // namespace gemmd::bench
