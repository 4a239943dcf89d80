#include "server/telemetry/metrics.h"

#include <prometheus/text_serializer.h>

#include <utility>

namespace gemmd {

Metrics::Metrics(const Resources& resources, const Registry& kernels)
    : resources_(resources),
      requests_(Counters("gemmd_requests_total", "Answered requests. On a stream, each request counts.")) {
  auto& dropped = Gauges("gemmd_kernel_dropped", "1 if the kernel failed its start-up check.");
  for (const auto& kernel : kernels.kernels()) {
    const prometheus::Labels labels = {{"kernel", std::string(kernel->name())}};
    by_kernel_[kernel->name()] = {
        &Counters("gemmd_products_total", "Finished products.").Add(labels),
        &Counters("gemmd_flops_total", "Their operations, two for each multiply-add.").Add(labels),
        &Counters("gemmd_bytes_total", "Their operands and results. A batch's weight counts once.")
             .Add(labels)};
    dropped.Add(labels).Set(0);
  }
  for (const Registry::Dropped& kernel : kernels.dropped()) dropped.Add({{"kernel", kernel.name}}).Set(1);

  const auto histograms = [&](const char* name, const char* help) -> auto& {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry_);
  };
  batch_size_ = std::make_unique<ShardedHistogram>(histograms("gemmd_batch_size", "Requests in each batch."),
                                                   prometheus::Labels(), 1, 9);
  for (size_t i = 0; i < stages_.size(); ++i) {
    stages_[i] = std::make_unique<ShardedHistogram>(
        histograms("gemmd_stage_seconds", "The timing in replies."),
        prometheus::Labels{{"stage", std::string(kTimingStages[i].first)}}, 2e-6);
  }
  Gauges("gemmd_info", "The version and the device.")
      .Add({{"version", GEMMD_VERSION}, {"device", resources.device->info().id}})
      .Set(1);
}

void Metrics::CountRequest(Method method, absl::StatusCode code) {
  constexpr std::array<const char*, kMethods> kNames = {
      "Matmul",        "MatmulStream", "PutTensor", "GetTensor", "ListTensors", "DeleteTensor",
      "GetServerInfo", "ModelInfer",   "ModelInfo", "Health",    "Any"};
  const auto index = static_cast<size_t>(method);
  std::atomic<prometheus::Counter*>& counter = request_counters_[index][static_cast<size_t>(code)];
  if (counter == nullptr)
    counter = &requests_.Add({{"method", kNames[index]}, {"code", absl::StatusCodeToString(code)}});
  counter.load()->Increment();
}

void Metrics::CountReply(const Reply& reply) {
  for (size_t i = 0; i < stages_.size(); ++i)
    stages_[i]->Observe(absl::ToDoubleSeconds(reply.timing.*kTimingStages[i].second));
}

void Metrics::CountBatch(const BatchWork& work) {
  for (const StepWork& step : work.steps) {
    const KernelCounters& counters = by_kernel_.at(step.kernel);
    counters.products->Increment(work.jobs);
    counters.flops->Increment(step.flops);
    counters.bytes->Increment(static_cast<double>(step.bytes));
  }
  batch_size_->Observe(work.jobs);
}

std::string Metrics::Page(const Moment& moment) {
  const absl::MutexLock lock(scraping_);
  Sample(moment);
  for (const auto& stage : stages_) stage->Flush();
  batch_size_->Flush();
  return prometheus::TextSerializer().Serialize(registry_.Collect());
}

// The registry gives back a family, and a family a metric, that it already has.
prometheus::Family<prometheus::Counter>& Metrics::Counters(const char* name, const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry_);
}

prometheus::Family<prometheus::Gauge>& Metrics::Gauges(const char* name, const char* help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry_);
}

void Metrics::Sample(const Moment& moment) {
  const auto set = [&](const char* name, const char* help, int64_t value,
                       const prometheus::Labels& labels = {}) {
    Gauges(name, help).Add(labels).Set(static_cast<double>(value));
  };
  set("gemmd_ready", "1 while the server wants traffic.", moment.ready);
  set("gemmd_queue_requests", "Requests that have been admitted and not yet started.",
      moment.waiting_requests);
  set("gemmd_stored_tensors", "Tensors in the store.", moment.stored_tensors);
  for (const auto& [name, budget] : {std::pair{"queue", &resources_.queue}, {"store", &resources_.store}}) {
    set("gemmd_budget_used_bytes", "Bytes reserved.", budget->used_bytes(), {{"budget", name}});
    set("gemmd_budget_limit_bytes", "Bytes that can be reserved.", budget->limit_bytes(), {{"budget", name}});
  }
  for (const auto& [name, pool] :
       {std::pair{"device", &resources_.device_pool}, {"pinned", &resources_.pinned_pool}})
    set("gemmd_pool_bytes", "Pooled buffers, lent or idle.", pool->allocated_bytes(), {{"memory", name}});
  prometheus::Counter& busy =
      Counters("gemmd_device_busy_seconds_total", "Time with at least one batch on the device.").Add({});
  busy.Increment(absl::ToDoubleSeconds(resources_.activity.busy()) - busy.Value());
}

}  // namespace gemmd
