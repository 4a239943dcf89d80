#include "client/cli/load/tally.h"

#include <algorithm>

#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "client/cli/command.h"

namespace gemmd::cli {
namespace {

constexpr int64_t kLongestLatencyUs = int64_t{3600} * 1000 * 1000;

hdr_histogram* NewHistogram() {
  hdr_histogram* histogram = nullptr;
  CHECK_EQ(hdr_init(1, kLongestLatencyUs, /*significant_figures=*/3, &histogram), 0);
  return histogram;
}

}  // namespace

Tally::Tally() : latency_us_(NewHistogram(), hdr_close) {}

void Tally::Add(const absl::StatusOr<MatmulResult>& result, const Tensor& expected, absl::Duration latency) {
  if (!result.ok()) {
    ++failed_;
    first_failure_.Update(result.status());
    return;
  }
  ++answered_;
  if (result->tensor != expected) ++wrong_;
  hdr_record_value(latency_us_.get(), std::min(absl::ToInt64Microseconds(latency), kLongestLatencyUs));
  batches_ += 1.0 / result->batch_size;
  for (const auto& [name, stage] : kTimingStages) timing_.*stage += result->timing.*stage;
  if (ran_on_.empty()) ran_on_ = absl::StrCat(result->kernel, " on ", result->device);
}

void Tally::Merge(const Tally& other) {
  hdr_add(latency_us_.get(), other.latency_us_.get());
  answered_ += other.answered_;
  wrong_ += other.wrong_;
  failed_ += other.failed_;
  first_failure_.Update(other.first_failure_);
  batches_ += other.batches_;
  for (const auto& [name, stage] : kTimingStages) timing_.*stage += other.timing_.*stage;
  if (ran_on_.empty()) ran_on_ = other.ran_on_;
}

void Tally::Print(absl::Duration elapsed) const {
  const auto answered = static_cast<double>(answered_);
  absl::PrintF("requests  %d answered in %.2f s (%.0f/s), %d failed\n", answered_,
               absl::ToDoubleSeconds(elapsed), answered / absl::ToDoubleSeconds(elapsed), failed_);
  if (answered_ == 0) return;
  absl::PrintF("bits      %d of %d answers equal the one given alone\n", answered_ - wrong_, answered_);
  const auto percentile = [&](double percent) { return hdr_value_at_percentile(latency_us_.get(), percent); };
  absl::PrintF("latency   p50 %d us, p90 %d us, p99 %d us, max %d us\n", percentile(50), percentile(90),
               percentile(99), percentile(100));
  absl::PrintF("kernel    %s, %.1f requests in the mean batch\n", ran_on_, answered / batches_);
  Timing mean = timing_;
  for (const auto& [name, stage] : kTimingStages) mean.*stage /= answered_;
  absl::PrintF("server    %s\n", ToString(mean));
}

absl::Status Tally::Verdict() const {
  if (wrong_ > 0)
    return absl::DataLossError(absl::StrCat(wrong_, " answers differed from the one given alone"));
  if (failed_ > 0)
    return WithContext(absl::StrCat(failed_, " requests failed, the first with"), first_failure_);
  return answered_ > 0 ? absl::OkStatus() : absl::DeadlineExceededError("no request was answered");
}

}  // namespace gemmd::cli
