#include "client/cli/load/generator.h"

#include <algorithm>
#include <ctime>
#include <future>
#include <thread>

#include "client/cli/load/worker.h"
#include "client/cpp/channel.h"

namespace gemmd::load {
namespace {

constexpr auto kObserverPeriod = std::chrono::milliseconds(100);
constexpr auto kConnectTimeout = std::chrono::seconds(10);
constexpr absl::Duration kDefaultPatience = absl::Minutes(1);

using Workers = std::vector<std::unique_ptr<Worker>>;

absl::Status Connect(Run& run, const Load& load) {
  if (load.transport == Transport::kClient) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const ServiceAddress address, ServiceAddress::Parse(run.target.address));
  for (int i = 0; i < std::min(load.connections, load.callers); ++i) {
    ABSL_ASSIGN_OR_RETURN(const auto channel, OpenChannel(address, run.target.options));
    if (!channel->WaitForConnected(std::chrono::system_clock::now() + kConnectTimeout))
      return absl::UnavailableError(absl::StrCat("cannot connect to ", run.target.address));
    run.connections.push_back(std::make_unique<grpc::GenericStub>(channel));
  }
  return absl::OkStatus();
}

Workers NewWorkers(Run& run, const Load& load) {
  // gRPC's own threads do the reading, and need the other cores.
  const int wanted =
      load.threads > 0 ? load.threads : static_cast<int>(std::thread::hardware_concurrency()) / 2;
  const int count = std::clamp(wanted, 1, load.callers);
  Workers workers;
  for (int index = 0, first_caller = 0; index < count; ++index) {
    const Load share = ShareOf(load, index, count);
    workers.push_back(std::make_unique<Worker>(run, share, first_caller));
    first_caller += share.callers;
  }
  return workers;
}

void Supervise(Run& run, const Load& load, const Workers& workers, const Observer& observer) {
  std::vector<std::future<void>> threads;
  for (const auto& worker : workers)
    threads.push_back(std::async(std::launch::async, &Worker::Work, worker.get()));

  const absl::Duration patience = load.timeout == absl::InfiniteDuration() ? kDefaultPatience : load.timeout;
  absl::Duration end = load.warm_up + load.duration;
  for (const std::future<void>& thread : threads) {
    while (thread.wait_for(kObserverPeriod) == std::future_status::timeout) {
      Progress progress = {.elapsed = run.Now()};
      for (const auto& worker : workers) progress.counts += worker->counts();
      if (observer && !observer(progress)) run.stopped = true;
      if (run.stopped) end = std::min(end, progress.elapsed);
      if (progress.elapsed > end + patience) std::ranges::for_each(workers, &Worker::Cancel);
    }
  }
}

}  // namespace

absl::StatusOr<Outcome> Generate(const Target& target, const Load& load, const Observer& observer) {
  Run run = {.target = target};
  ABSL_RETURN_IF_ERROR(Connect(run, load));
  const Workers workers = NewWorkers(run, load);
  const std::clock_t cpu_start = std::clock();
  run.start = std::chrono::steady_clock::now();
  Supervise(run, load, workers, observer);

  const double cpu_seconds = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  Outcome outcome = {.load = load, .generator_cores = cpu_seconds / absl::ToDoubleSeconds(run.Now())};
  std::vector<Tally> kinds(target.workload.kinds.size());
  for (const auto& worker : workers) worker->Collect(kinds, outcome);
  Tally total;
  for (const Tally& kind : kinds) {
    outcome.kinds.push_back(kind.Summarize());
    total.Merge(kind);
  }
  outcome.total = total.Summarize();
  return outcome;
}

}  // namespace gemmd::load
