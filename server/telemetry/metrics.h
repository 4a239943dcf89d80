// What Prometheus scrapes. Labels come from fixed sets, never from a caller's text.
#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "kernels/registry.h"
#include "server/engine/batch.h"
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
  kHealth,
  kAny,  // For a call that was refused on its headers.
};
constexpr size_t kMethods = static_cast<size_t>(Method::kAny) + 1;

// Thread-safe.
class Metrics {
 public:
  // What the server knows at the time of a scrape.
  struct Moment {
    bool ready = false;
    int64_t waiting_requests = 0;
    int64_t stored_tensors = 0;
  };

  // Both must outlive it.
  Metrics(const Resources& resources, const Registry& kernels);

  void CountRequest(Method method, absl::StatusCode code);
  void CountReply(const Reply& reply);
  void CountBatch(const BatchWork& work);

  // In Prometheus's text format.
  std::string Page(const Moment& moment) ABSL_LOCKS_EXCLUDED(scraping_);

 private:
  static constexpr size_t kCodes = static_cast<size_t>(absl::StatusCode::kUnauthenticated) + 1;

  struct KernelCounters {
    prometheus::Counter* products;
    prometheus::Counter* flops;
    prometheus::Counter* bytes;
  };

  prometheus::Family<prometheus::Counter>& Counters(const char* name, const char* help);
  prometheus::Family<prometheus::Gauge>& Gauges(const char* name, const char* help);
  void Sample(const Moment& moment) ABSL_EXCLUSIVE_LOCKS_REQUIRED(scraping_);

  const Resources& resources_;
  absl::Mutex scraping_;
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& requests_;
  std::array<std::array<std::atomic<prometheus::Counter*>, kCodes>, kMethods>
      request_counters_{};  // Made on first use.
  absl::flat_hash_map<std::string_view, KernelCounters> by_kernel_;
  std::array<std::unique_ptr<ShardedHistogram>, kTimingStages.size()> stages_;
  std::unique_ptr<ShardedHistogram> batch_size_;
};

}  // namespace gemmd
