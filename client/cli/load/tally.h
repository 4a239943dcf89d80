// Counts answers and their latencies.
#pragma once

#include <hdr/hdr_histogram.h>

#include <memory>
#include <set>

#include "client/cli/load/outcome.h"
#include "client/cli/load/schedule.h"
#include "client/cli/load/target.h"

namespace gemmd::load {

// Each thread keeps its own, to be merged at the end. Failures and wrong answers count in the warm-up too.
class Tally {
 public:
  Tally();

  void Add(const Ticket& ticket, const Reply& reply, absl::Duration now);
  void AddCheck(const Ticket& ticket, bool right);
  void AddFailure(const absl::Status& status);
  void Merge(const Tally& other);

  const Counts& counts() const { return counts_; }
  Summary Summarize() const;

 private:
  std::unique_ptr<hdr_histogram, void (*)(hdr_histogram*)> latency_us_;
  Counts counts_;
  std::map<absl::StatusCode, int64_t> failures_;
  absl::Status first_failure_;
  absl::Duration first_issued_ = absl::InfiniteDuration();
  absl::Duration last_answered_;
  int64_t timed_ = 0;
  Timing timing_;
  double batches_ = 0;  // Each answer counts as its share of one.
  std::set<std::string> kernels_;
  std::string device_;
};

}  // namespace gemmd::load
