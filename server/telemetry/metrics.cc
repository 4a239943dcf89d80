#include "server/telemetry/metrics.h"

#include <string>

namespace gemmd {

Metrics::Metrics(const Resources& resources, const Registry& kernels)
    : requests_(prometheus::BuildCounter()
                    .Name("gemmd_requests_total")
                    .Help("Answered requests. On a stream, each request counts.")
                    .Register(registry_)),
      batch_size_(std::make_unique<ShardedHistogram>(prometheus::BuildHistogram()
                                                         .Name("gemmd_batch_size")
                                                         .Help("Requests in each batch.")
                                                         .Register(registry_),
                                                     prometheus::Labels(), 1, 9)) {
  const auto gauges = [&](const char* name, const char* help) -> auto& {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry_);
  };

  auto& products =
      prometheus::BuildCounter().Name("gemmd_products_total").Help("Finished products.").Register(registry_);
  auto& dropped = gauges("gemmd_kernel_dropped", "1 if the kernel failed its start-up check.");
  for (const auto& kernel : kernels.kernels()) {
    const prometheus::Labels labels = {{"kernel", std::string(kernel->name())}};
    products_[kernel->name()] = &products.Add(labels);
    dropped.Add(labels).Set(0);
  }
  for (const Registry::Dropped& kernel : kernels.dropped()) dropped.Add({{"kernel", kernel.name}}).Set(1);

  auto& stages = prometheus::BuildHistogram()
                     .Name("gemmd_stage_seconds")
                     .Help("The timing in replies.")
                     .Register(registry_);
  for (size_t i = 0; i < stages_.size(); ++i) {
    stages_[i] = std::make_unique<ShardedHistogram>(
        stages, prometheus::Labels{{"stage", std::string(kTimingStages[i].first)}}, 2e-6);
  }

  auto& used = gauges("gemmd_budget_used_bytes", "Bytes reserved.");
  auto& limits = gauges("gemmd_budget_limit_bytes", "Bytes that can be reserved.");
  for (const auto& [name, budget] : {std::pair{"queue", &resources.queue}, {"store", &resources.store}}) {
    sampled_.emplace_back(&used.Add({{"budget", name}}), [budget] { return budget->used_bytes(); });
    limits.Add({{"budget", name}}).Set(static_cast<double>(budget->limit_bytes()));
  }
  auto& pools = gauges("gemmd_pool_bytes", "Pooled buffers, lent or idle.");
  for (const auto& [name, pool] :
       {std::pair{"device", &resources.device_pool}, {"pinned", &resources.pinned_pool}}) {
    sampled_.emplace_back(&pools.Add({{"memory", name}}), [pool] { return pool->allocated_bytes(); });
  }
  gauges("gemmd_info", "The version and the device.")
      .Add({{"version", GEMMD_VERSION}, {"device", resources.device->info().id}})
      .Set(1);
}

void Metrics::CountRequest(Method method, absl::StatusCode code) {
  constexpr std::array<const char*, kMethods> kNames = {
      "Matmul",       "MatmulStream",  "PutTensor",  "GetTensor", "ListTensors",
      "DeleteTensor", "GetServerInfo", "ModelInfer", "ModelInfo", "Health"};
  const auto index = static_cast<size_t>(method);
  std::atomic<prometheus::Counter*>& counter = request_counters_[index][static_cast<size_t>(code)];
  if (counter == nullptr)
    counter = &requests_.Add({{"method", kNames[index]}, {"code", absl::StatusCodeToString(code)}});
  counter.load()->Increment();
}

void Metrics::CountReply(const Reply& reply) {
  products_.at(reply.kernel)->Increment();
  for (size_t i = 0; i < stages_.size(); ++i)
    stages_[i]->Observe(absl::ToDoubleSeconds(reply.timing.*kTimingStages[i].second));
}

std::vector<prometheus::MetricFamily> Metrics::Collect() const {
  for (const auto& [gauge, sample] : sampled_) gauge->Set(static_cast<double>(sample()));
  for (const auto& stage : stages_) stage->Flush();
  batch_size_->Flush();
  return registry_.Collect();
}

}  // namespace gemmd
