// Runs loads, and prints and keeps their figures as they come.
#pragma once

#include <ostream>

#include "bench/service/results.h"
#include "bench/service/server_process.h"
#include "client/cli/load/generator.h"

namespace gemmd::bench {

// Thread-safe. The row has no names yet.
absl::StatusOr<Row> Measure(const ServerProcess& server, const load::Target& target, const load::Load& load,
                            const load::Observer& observer = nullptr);

class Recorder {
 public:
  Recorder(std::ostream& text, std::ostream& csv) : text_(text), csv_(csv) {}

  // A row with failed requests or wrong answers is printed, but counts as a failure and not as a result.
  void Add(const std::string& load, const std::string& implementation, absl::StatusOr<Row> row);
  // Does nothing if `status` is OK.
  void Check(std::string_view what, const absl::Status& status);

  Results& results() { return results_; }

 private:
  std::ostream& text_;
  std::ostream& csv_;
  Results results_;
  std::optional<std::string> last_load_;
};

}  // namespace gemmd::bench
