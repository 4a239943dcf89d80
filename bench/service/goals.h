// The service's targets, each beside what was measured. Pure.
#pragma once

#include <string>
#include <vector>

#include "bench/service/results.h"

namespace gemmd::bench {

struct Goal {
  std::string load;
  std::string implementation;
  std::string target;
  std::string measured;
  bool met = false;
};

// Leaves out any target that lacks a figure it needs.
std::vector<Goal> Judge(const Results& results);

std::string ToTable(const std::vector<Goal>& goals);

}  // namespace gemmd::bench
