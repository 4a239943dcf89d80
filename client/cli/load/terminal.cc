#include "client/cli/load/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/command.h"

namespace gemmd::load {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

std::string Latencies(const Summary& summary) {
  return absl::StrFormat("p50 %.0f us, p90 %.0f us, p99 %.0f us, p99.9 %.0f us, max %.0f us",
                         summary.LatencyUs(50), summary.LatencyUs(90), summary.LatencyUs(99),
                         summary.LatencyUs(99.9), summary.LatencyUs(100));
}

}  // namespace

void PrintKinds(std::ostream& out, const std::vector<Kind>& kinds) {
  for (size_t i = 0; i < kinds.size(); ++i) {
    const auto& [name, inputs, error, tolerance] = kinds[i];
    out << absl::StreamFormat("%-9s %s\n", kinds.size() == 1 ? "each" : absl::StrCat("kind ", i + 1), name)
        << absl::StreamFormat("error     %.1e against FP64 on %d inputs; the tolerance is %.1e\n", error,
                              inputs, tolerance);
  }
}

void PrintLoad(std::ostream& out, const Load& load) {
  out << absl::StreamFormat("\nload      %s, %s", load.Label(), Name(load.transport));
  if (load.rate > 0) out << absl::StreamFormat(", at most %d open", load.callers * load.window);
  out << '\n' << std::flush;
}

void PrintOutcome(std::ostream& out, const Outcome& outcome) {
  const Summary& total = outcome.total;
  const Counts& counts = total.counts;
  out << absl::StreamFormat("requests  %d answered in %.2f s (%.0f/s), %d failed\n", counts.answered,
                            total.seconds, total.PerSecond(), counts.failed);
  for (const auto& [code, count] : total.failures)
    out << absl::StreamFormat("failed    %d with %s\n", count, absl::StatusCodeToString(code));
  if (outcome.resent > 0)
    out << absl::StreamFormat("resent    %d times, for a replica that went away or lacked a weight\n",
                              outcome.resent);
  if (outcome.unsent > 0)
    out << absl::StreamFormat("behind    about %d requests were due but not yet sent at the end\n",
                              outcome.unsent);
  if (counts.answered == 0) return;
  out << absl::StreamFormat("bits      %d of %d answers equal the one given alone\n",
                            counts.checked - counts.wrong, counts.checked)
      << absl::StreamFormat("latency   %s\n", Latencies(total));
  for (size_t i = 0; outcome.kinds.size() > 1 && i < outcome.kinds.size(); ++i) {
    const Summary& kind = outcome.kinds[i];
    out << absl::StreamFormat("  kind %-2d %d answered%s\n", i + 1, kind.counts.answered,
                              kind.counts.answered > 0 ? ", " + Latencies(kind) : "");
  }
  if (const auto& server = total.server) {
    out << absl::StreamFormat("kernel    %s on %s, %.1f requests in the mean batch\n", server->kernels,
                              server->device, server->batch_size)
        << absl::StreamFormat("server    %s\n", cli::ToString(server->timing));
  }
}

ProgressLine::ProgressLine(const Load& load) : load_(load), visible_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
  if (visible_) std::cerr << kEraseLine;
}

void ProgressLine::Show(const Progress& progress) const {
  if (!visible_) return;
  constexpr int kBarWidth = 20;
  const absl::Duration measured = progress.elapsed - load_.warm_up;
  const auto answered = static_cast<double>(progress.counts.answered);
  const double done = std::clamp(
      std::max(absl::FDivDuration(measured, load_.duration), answered / static_cast<double>(load_.requests)),
      0.0, 1.0);
  const std::string state =
      measured <= absl::ZeroDuration()
          ? "warming up"
          : absl::StrFormat("%.0f/s, %d failed, %d wrong", answered / absl::ToDoubleSeconds(measured),
                            progress.counts.failed, progress.counts.wrong);
  std::cerr << absl::StrFormat("%s          [%-*s] %s", kEraseLine, kBarWidth,
                               std::string(static_cast<size_t>(done * kBarWidth), '='), state);
}

}  // namespace gemmd::load
