#include "bench/service/recorder.h"

#include "absl/strings/str_format.h"

namespace gemmd::bench {

absl::StatusOr<Row> Measure(const ServerProcess& server, const load::Target& target, const load::Load& load,
                            const load::Observer& observer) {
  const absl::Duration cpu_before = server.CpuTime();
  const absl::Time start = absl::Now();
  ABSL_ASSIGN_OR_RETURN(load::Outcome outcome, load::Generate(target, load, observer));
  return Row{.outcome = std::move(outcome),
             .server_cores = absl::FDivDuration(server.CpuTime() - cpu_before, absl::Now() - start)};
}

void Recorder::Add(const std::string& load, const std::string& implementation, absl::StatusOr<Row> row) {
  const std::string what = absl::StrCat(load, " on ", implementation);
  if (!row.ok()) return Check(what, row.status());
  if (!last_load_) {
    text_ << absl::StreamFormat("%64s%-15s%s\n", "", "cores", "the server's mean, in us")
          << absl::StreamFormat("%-25s %-10s %8s %8s %8s %6s %6s %7s %7s %7s %7s %7s %6s\n", "load", "",
                                "per s", "p50 us", "p99 us", "client", "server", "queue", "in", "kernel",
                                "out", "total", "batch");
    csv_ << "load,implementation,requests_per_second,p50_us,p99_us\n";
  }
  const load::Summary& total = row->outcome.total;
  text_ << absl::StreamFormat("%-25s %-10s %8.*f %8.0f %8.0f %6.1f %6.1f", last_load_ == load ? "" : load,
                              implementation, total.PerSecond() < 100 ? 1 : 0, total.PerSecond(),
                              total.LatencyUs(50), total.LatencyUs(99), row->outcome.generator_cores,
                              row->server_cores);
  if (total.server) {
    for (const auto& [name, stage] : kTimingStages)
      text_ << absl::StreamFormat(" %7.1f", absl::ToDoubleMicroseconds(total.server->timing.*stage));
    text_ << absl::StreamFormat(" %6.1f", total.server->batch_size);
  }
  text_ << '\n' << std::flush;
  last_load_ = load;

  if (total.counts.wrong > 0)
    return Check(what, absl::DataLossError(absl::StrCat(total.counts.wrong, " wrong answers")));
  if (const absl::Status verdict = total.Verdict(); !verdict.ok()) return Check(what, verdict);
  csv_ << absl::StreamFormat("%s,%s,%.1f,%.0f,%.0f\n", load, implementation, total.PerSecond(),
                             total.LatencyUs(50), total.LatencyUs(99))
       << std::flush;
  row->load = load;
  row->implementation = implementation;
  results_.rows.push_back(*std::move(row));
}

void Recorder::Check(std::string_view what, const absl::Status& status) {
  if (status.ok()) return;
  results_.failures.push_back(WithContext(what, status));
  text_ << "FAILED " << results_.failures.back().message() << '\n' << std::flush;
}

}  // namespace gemmd::bench
