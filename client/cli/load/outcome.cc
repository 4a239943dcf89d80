#include "client/cli/load/outcome.h"

#include <algorithm>

#include "tensor/text.h"

namespace gemmd::load {

Counts& Counts::operator+=(const Counts& other) {
  answered += other.answered;
  failed += other.failed;
  checked += other.checked;
  wrong += other.wrong;
  return *this;
}

double Summary::PerSecond() const { return seconds > 0 ? static_cast<double>(counts.answered) / seconds : 0; }

double Summary::LatencyUs(double percentile) const {
  return percentiles_us.at(std::ranges::find(kPercentiles, percentile) - kPercentiles.begin());
}

absl::Status Summary::Verdict() const {
  if (counts.wrong > 0)
    return absl::DataLossError(absl::StrCat(counts.wrong, " answers differed from the one given alone"));
  if (counts.failed > 0)
    return WithContext(absl::StrCat(counts.failed, " requests failed, the first with"), first_failure);
  return counts.answered > 0 ? absl::OkStatus() : absl::DeadlineExceededError("no request was answered");
}

}  // namespace gemmd::load
