// A whole load test, and its forms for files. Rendering is pure.
#pragma once

#include <string>
#include <vector>

#include "client/cli/load/outcome.h"
#include "client/cli/load/target.h"

namespace gemmd::load {

struct Report {
  std::string address;
  std::string device_name;
  std::string server_version;
  absl::Time started;
  std::vector<Kind> kinds;
  std::vector<Outcome> steps;

  // The first step's verdict that is an error.
  absl::Status Verdict() const {
    for (const Outcome& step : steps) {
      const absl::Status verdict = step.total.Verdict();
      if (!verdict.ok()) return steps.size() == 1 ? verdict : WithContext("at " + step.load.Label(), verdict);
    }
    return absl::OkStatus();
  }
};

std::string ToJson(const Report& report);

// One page that loads nothing and has no scripts. There must be at least one step.
std::string ToHtml(const Report& report);

}  // namespace gemmd::load
