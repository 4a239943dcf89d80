// What Prometheus scrapes. Labels come from fixed sets, never from a caller's text.
#pragma once

#include <prometheus/collectable.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/registry.h"
#include "server/engine/job.h"
#include "server/engine/resources.h"
#include "server/telemetry/sharded_histogram.h"

namespace gemmd {

enum class Method : uint8_t {
  kMatmul,
  kMatmulStream,
  kPutTensor,
  kGetTensor,
  kListTensors,
  kDeleteTensor,
  kGetServerInfo,
  kModelInfer,
  kModelInfo,  // The Open Inference Protocol's other calls.
  kHealth
};

// Thread-safe.
class Metrics final : public prometheus::Collectable {
 public:
  // Both must outlive it.
  Metrics(const Resources& resources, const Registry& kernels);

  void CountRequest(Method method, absl::StatusCode code);
  void CountReply(const Reply& reply);
  void CountBatch(int jobs) { batch_size_->Observe(jobs); }

  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  static constexpr size_t kMethods = static_cast<size_t>(Method::kHealth) + 1;
  static constexpr size_t kCodes = static_cast<size_t>(absl::StatusCode::kUnauthenticated) + 1;

  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& requests_;
  std::array<std::array<std::atomic<prometheus::Counter*>, kCodes>, kMethods>
      request_counters_{};  // Made on first use.
  absl::flat_hash_map<std::string_view, prometheus::Counter*> products_;
  std::array<std::unique_ptr<ShardedHistogram>, kTimingStages.size()> stages_;
  std::unique_ptr<ShardedHistogram> batch_size_;
  std::vector<std::pair<prometheus::Gauge*, std::function<int64_t()>>> sampled_;
};

}  // namespace gemmd
