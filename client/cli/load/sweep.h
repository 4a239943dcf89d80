// The steps of a concurrency or rate sweep.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/load/load.h"

namespace gemmd::load {

// Each is a list such as "8", "1,4,16", "1..64" (doubling) or "100..500+100". Empty changes nothing.
struct Sweep {
  std::string callers;
  std::string window;
  std::string rate;
};

// `base` with each value in turn. At most one of the three may have several.
absl::StatusOr<std::vector<Load>> Steps(const Load& base, const Sweep& sweep);

}  // namespace gemmd::load
