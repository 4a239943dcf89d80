#include "client/cli/load/tally.h"

#include <algorithm>

#include "absl/log/check.h"
#include "absl/strings/str_join.h"

namespace gemmd::load {
namespace {

constexpr int64_t kLongestLatencyUs = int64_t{3600} * 1000 * 1000;

hdr_histogram* NewHistogram() {
  hdr_histogram* histogram = nullptr;
  CHECK_EQ(hdr_init(1, kLongestLatencyUs, /*significant_figures=*/3, &histogram), 0);
  return histogram;
}

void Accumulate(Timing& sum, const Timing& timing) {
  for (const auto& [name, stage] : kTimingStages) sum.*stage += timing.*stage;
}

}  // namespace

Tally::Tally() : latency_us_(NewHistogram(), hdr_close) {}

void Tally::Add(const Ticket& ticket, const Reply& reply, absl::Duration now) {
  if (!reply.status.ok()) return AddFailure(reply.status);
  if (!ticket.measured) return;
  ++counts_.answered;
  hdr_record_value(latency_us_.get(),
                   std::min(absl::ToInt64Microseconds(now - ticket.due), kLongestLatencyUs));
  first_issued_ = std::min(first_issued_, ticket.issued);
  last_answered_ = std::max(last_answered_, now);
  if (!reply.timing) return;
  if (timed_++ == 0) device_ = reply.device;
  Accumulate(timing_, *reply.timing);
  batches_ += 1.0 / std::max(reply.batch_size, 1);
  kernels_.insert(reply.kernel);
}

void Tally::AddCheck(const Ticket& ticket, bool right) {
  if (ticket.measured || !right) ++counts_.checked;
  if (!right) ++counts_.wrong;
}

void Tally::AddFailure(const absl::Status& status) {
  ++counts_.failed;
  ++failures_[status.code()];
  first_failure_.Update(status);
}

void Tally::Merge(const Tally& other) {
  hdr_add(latency_us_.get(), other.latency_us_.get());
  counts_ += other.counts_;
  for (const auto& [code, count] : other.failures_) failures_[code] += count;
  first_failure_.Update(other.first_failure_);
  first_issued_ = std::min(first_issued_, other.first_issued_);
  last_answered_ = std::max(last_answered_, other.last_answered_);
  timed_ += other.timed_;
  Accumulate(timing_, other.timing_);
  batches_ += other.batches_;
  kernels_.insert(other.kernels_.begin(), other.kernels_.end());
  if (device_.empty()) device_ = other.device_;
}

Summary Tally::Summarize() const {
  Summary summary = {.counts = counts_, .failures = failures_, .first_failure = first_failure_};
  if (counts_.answered == 0) return summary;
  summary.seconds = absl::ToDoubleSeconds(last_answered_ - first_issued_);
  summary.mean_us = hdr_mean(latency_us_.get());
  for (size_t i = 0; i < kPercentiles.size(); ++i)
    summary.percentiles_us[i] =
        static_cast<double>(hdr_value_at_percentile(latency_us_.get(), kPercentiles[i]));
  if (timed_ == 0) return summary;
  summary.server = {.timing = timing_,
                    .batch_size = static_cast<double>(timed_) / batches_,
                    .kernels = absl::StrJoin(kernels_, ", "),
                    .device = device_};
  for (const auto& [name, stage] : kTimingStages) summary.server->timing.*stage /= timed_;
  return summary;
}

}  // namespace gemmd::load
