// The loads that every implementation is timed under.
#pragma once

#include <string>
#include <vector>

#include "client/cli/load/load.h"

namespace gemmd::bench {

struct Scenario {
  std::string name;
  load::Load load;
  int64_t rows = 1;  // A row is 8 KB at the default width.
  int weights = 1;
  bool gemmd_only = false;
  bool beside_large_products = false;
  bool from_another_process = false;  // Otherwise they share the generator's gRPC threads.
};

// `base` gives the times, threads and connections.
std::vector<Scenario> Scenarios(const load::Load& base);

}  // namespace gemmd::bench
