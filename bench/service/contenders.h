// The implementations that are compared.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "bench/service/gemmd_server.h"
#include "bench/service/scenarios.h"

namespace gemmd::bench {

inline constexpr std::array kImplementations = {"echo", "python", "triton", "gemmd", "gemmd_int4"};

struct Contender {
  std::string name;
  std::shared_ptr<ServerProcess> process;  // It may still be starting.
  std::shared_ptr<GemmdServer> gemmd;      // Null for the others.
  std::function<bool(const Scenario&)> takes;
  std::function<absl::StatusOr<load::Target>(const Scenario&)> prepare;
};

// Those that the settings choose, in the order above. The two gemmd contenders share one server.
absl::StatusOr<std::vector<Contender>> StartContenders(const Settings& settings);

}  // namespace gemmd::bench
