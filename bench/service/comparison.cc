#include "bench/service/comparison.h"

#include <atomic>
#include <future>
#include <iostream>
#include <set>

#include "bench/service/contenders.h"
#include "bench/service/neighbour.h"

namespace gemmd::bench {
namespace {

struct Trial {
  const Scenario& scenario;
  const Contender& contender;
  absl::StatusOr<load::Target> target;
};

// The large products run from before the small ones' warm-up until after their end.
void MeasureBesideLarge(const Trial& trial, const load::Target& large, Recorder& recorder) {
  const ServerProcess& server = *trial.contender.process;
  const load::Load load = {.transport = load::Transport::kClient,
                           .callers = kLargeCallers,
                           .duration = absl::Hours(1),
                           .check_every = trial.scenario.load.check_every};
  std::atomic<bool> flowing = false;
  std::atomic<bool> wanted = true;
  auto background = std::async(std::launch::async, [&] {
    return Measure(server, large, load, [&](const load::Progress& progress) {
      flowing = progress.counts.answered + progress.counts.failed > 0;
      return wanted.load();
    });
  });
  while (!flowing && background.wait_for(std::chrono::milliseconds(10)) == std::future_status::timeout) {
  }
  recorder.Add(trial.scenario.name, trial.contender.name,
               Measure(server, *trial.target, trial.scenario.load));
  wanted = false;
  recorder.Add("large_beside_small", trial.contender.name, background.get());
}

absl::StatusOr<Row> MeasureBesideNeighbour(const Trial& trial, const load::Target& large,
                                           const Settings& settings) {
  const ServerProcess& server = *trial.contender.process;
  const load::Load& small = trial.scenario.load;
  ABSL_ASSIGN_OR_RETURN(const Neighbour neighbour,
                        Neighbour::Start(server.address(), large.workload.probes.front().weight.name,
                                         small.warm_up + small.duration,
                                         settings.scratch / (trial.contender.name + "-neighbour.log")));
  absl::StatusOr<Row> row = Measure(server, *trial.target, small);
  ABSL_RETURN_IF_ERROR(neighbour.Check());
  return row;
}

double IdleCores(const ServerProcess& server, absl::Duration duration) {
  absl::SleepFor(absl::Milliseconds(500));  // Threads spin for a while after their last work.
  const absl::Duration before = server.CpuTime();
  absl::SleepFor(duration);
  return absl::FDivDuration(server.CpuTime() - before, duration);
}

}  // namespace

absl::Status Compare(const Settings& settings, Recorder& recorder) {
  std::vector<Scenario> scenarios = Scenarios(settings.base);
  std::erase_if(scenarios, [&](const Scenario& scenario) { return !Matches(settings.loads, scenario.name); });
  if (scenarios.empty() && !Matches(settings.loads, kIdle)) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const std::vector<Contender> contenders, StartContenders(settings));
  GemmdServer* const gemmd = contenders.back().gemmd.get();

  // Everything is prepared first, while the peers import PyTorch, so that measurements run alone.
  std::vector<Trial> trials;
  for (const Scenario& scenario : scenarios) {
    for (const Contender& contender : contenders) {
      if (contender.takes(scenario)) trials.push_back({scenario, contender, contender.prepare(scenario)});
    }
  }
  load::Target large;
  if (gemmd != nullptr) {
    if (std::ranges::any_of(scenarios, &Scenario::beside_large_products)) {
      ABSL_ASSIGN_OR_RETURN(large, gemmd->PrepareStoredProducts(2 * settings.width));
    }
    ABSL_ASSIGN_OR_RETURN(const v1::GetServerInfoResponse info, gemmd->client().Info());
    std::cout << "gemmd is on " << info.device() << " (" << info.device_name() << ")\n";
  }
  std::set<std::string> absent;
  for (const Contender& contender : contenders) {
    const absl::Status status = contender.process->AwaitListening();
    recorder.Check(contender.name, status);
    if (!status.ok()) absent.insert(contender.name);
  }

  for (const Trial& trial : trials) {
    const auto& [scenario, contender, target] = trial;
    if (absent.contains(contender.name)) continue;
    if (!target.ok()) {
      recorder.Add(scenario.name, contender.name, target.status());
    } else if (scenario.from_another_process) {
      recorder.Add(scenario.name, contender.name, MeasureBesideNeighbour(trial, large, settings));
    } else if (scenario.beside_large_products) {
      MeasureBesideLarge(trial, large, recorder);
    } else {
      recorder.Add(scenario.name, contender.name, Measure(*contender.process, *target, scenario.load));
    }
  }
  if (gemmd != nullptr && Matches(settings.loads, kIdle)) {
    recorder.results().idle_cores = IdleCores(*gemmd->process(), settings.base.duration);
  }
  return absl::OkStatus();
}

}  // namespace gemmd::bench
