// What a load test saw.
#pragma once

#include <hdr/hdr_histogram.h>

#include <cstdint>
#include <memory>
#include <string>

#include "client/cpp/client.h"

namespace gemmd::cli {

// Each caller keeps its own, and they are merged at the end.
class Tally {
 public:
  Tally();

  void Add(const absl::StatusOr<MatmulResult>& result, const Tensor& expected, absl::Duration latency);
  void Merge(const Tally& other);

  void Print(absl::Duration elapsed) const;
  // An error unless there were answers, and every one was right.
  absl::Status Verdict() const;

 private:
  std::unique_ptr<hdr_histogram, void (*)(hdr_histogram*)> latency_us_;
  int64_t answered_ = 0;
  int64_t wrong_ = 0;
  int64_t failed_ = 0;
  absl::Status first_failure_;
  double batches_ = 0;  // Each answer counts as its share of one.
  Timing timing_;
  std::string ran_on_;
};

}  // namespace gemmd::cli
