#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/load/chart.h"
#include "client/cli/load/html_style.h"
#include "client/cli/load/report.h"

namespace gemmd::load {
namespace {

using Cells = std::vector<std::string>;

constexpr size_t kMostDistributions = 8;

// "2.5" or "12,345".
std::string Number(double value) {
  if (value < 100) return absl::StrFormat("%.3g", value);
  std::string digits = absl::StrFormat("%.0f", value);
  for (int64_t at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

// Three significant digits.
std::string Time(double microseconds) {
  if (microseconds < 999.5) return absl::StrFormat("%.3g µs", microseconds);
  if (microseconds < 999.5e3) return absl::StrFormat("%.3g ms", microseconds / 1e3);
  return Number(microseconds / 1e6) + " s";
}

std::string Alarm(int64_t count) {
  return count == 0 ? "0" : "<span class='bad'>" + Number(count) + "</span>";
}
std::string Color(size_t index) { return absl::StrCat("var(--c", index, ")"); }

std::string Row(const Cells& cells, std::string_view style = "") {
  return absl::StrCat("<tr class='", style, "'><td>", absl::StrJoin(cells, "</td><td>"), "</td></tr>\n");
}

std::string Table(const Cells& headings, std::string_view rows, std::string_view style = "") {
  return absl::StrCat("<div class='wide'><table class='", style, "'>\n<tr><th>",
                      absl::StrJoin(headings, "</th><th>"), "</th></tr>\n", rows, "</table></div>\n");
}

std::string Section(std::string_view title, std::string_view note, std::string_view body) {
  return absl::StrCat("<section><h2>", title, "</h2><p>", note, "</p>\n", body, "</section>\n");
}

// Fitted to the points, with room above them for labels.
Axis LatencyAxis(const std::vector<Series>& series) {
  double least = std::numeric_limits<double>::max();
  double most = 1;
  for (const Series& line : series) {
    for (const Series::Point& point : line.points) {
      least = std::min(least, std::max(point.y, 1.0));
      most = std::max(most, point.y);
    }
  }
  return Axis::Logarithmic("latency", least, most, Time);
}

double Throughput(const Outcome& step) { return step.total.PerSecond(); }

std::string Headlines(const Report& report, const std::vector<Outcome>& answered) {
  const auto figure = [](std::string_view name, std::string_view value, std::string_view note) {
    return absl::StrCat("<div>", name, "<b>", value, "</b>", note, "</div>");
  };
  const Outcome& busiest = *std::ranges::max_element(answered, {}, Throughput);
  const Outcome& quickest =
      *std::ranges::min_element(answered, {}, [](const Outcome& step) { return step.total.LatencyUs(50); });
  Counts counts;
  for (const Outcome& step : report.steps) counts += step.total.counts;
  return absl::StrCat(
      "<div class='figures'>",
      figure("Highest throughput", Number(Throughput(busiest)) + "/s", "at " + busiest.load.Label()),
      figure("p99 at that throughput", Time(busiest.total.LatencyUs(99)),
             "p50 is " + Time(busiest.total.LatencyUs(50))),
      figure("Lowest p50", Time(quickest.total.LatencyUs(50)), "at " + quickest.load.Label()),
      figure("Answers", Number(counts.answered),
             absl::StrCat(Alarm(counts.wrong), " wrong, ", Alarm(counts.failed), " failed")),
      "</div>\n");
}

std::string LatencyAgainstThroughput(const std::vector<Outcome>& answered) {
  std::vector<Series> series;
  for (const double percentile : {50, 90, 99}) {
    Series line = {.name = absl::StrCat("p", percentile), .color = Color(series.size())};
    for (const Outcome& step : answered) {
      const double latency = step.total.LatencyUs(percentile);
      line.points.push_back({.x = Throughput(step),
                             .y = latency,
                             .tooltip = absl::StrCat(step.load.Label(), ": ", Number(Throughput(step)),
                                                     " answers a second, ", line.name, " ", Time(latency)),
                             .label = percentile == 99 ? step.load.Label() : ""});
    }
    series.push_back(std::move(line));
  }
  const double most = Throughput(*std::ranges::max_element(answered, {}, Throughput));
  return Section(
      "Latency against throughput",
      "Each point is a step. Where the lines turn upward, more load adds waiting and no more answers.",
      LineChart(Axis::Linear("answers a second", most, Number), LatencyAxis(series), series));
}

// As HdrHistogram plots it: each further nine takes the same width.
std::string Distributions(const std::vector<Outcome>& answered) {
  Axis x = {.title = "percentile",
            .logarithmic = true,
            .ticks = {{1, "min"}, {2, "50"}, {10, "90"}, {100, "99"}, {1e3, "99.9"}, {1e4, "99.99"}}};
  const auto answers = [](const Outcome& step) { return static_cast<double>(step.total.counts.answered); };
  const double most = answers(*std::ranges::max_element(answered, {}, answers));
  while (x.ticks.size() > 2 && x.ticks.end()[-2].value >= most) x.ticks.pop_back();
  std::vector<Series> series;
  for (size_t i = 0, count = std::min(answered.size(), kMostDistributions); i < count; ++i) {
    const size_t gaps = std::max<size_t>(count - 1, 1);
    const Outcome& step = answered[i * (answered.size() - 1) / gaps];
    Series line = {.name = step.load.Label(),
                   .color = absl::StrCat("oklch(0.64 0.16 ", 265 - 240 * i / gaps, ")")};
    for (const double percentile : kPercentiles) {
      const double one_in = percentile < 100 ? 100 / (100 - percentile) : std::numeric_limits<double>::max();
      if (one_in > answers(step)) break;
      const double latency = step.total.LatencyUs(percentile);
      line.points.push_back(
          {one_in, latency, absl::StrCat(line.name, ": p", percentile, " ", Time(latency))});
    }
    series.push_back(std::move(line));
  }
  return Section("Latency distribution", "A line ends where its step had too few answers to say more.",
                 LineChart(x, LatencyAxis(series), series));
}

std::string Stages(const std::vector<Outcome>& answered) {
  const Cells names = {"queue", "copy in", "kernel", "copy out", "other server", "transport"};
  std::string rows;
  for (const Outcome& step : answered) {
    if (!step.total.server) continue;
    const Timing& timing = step.total.server->timing;
    const std::array parts = {timing.queue,
                              timing.copy_in,
                              timing.kernel,
                              timing.copy_out,
                              timing.total - timing.queue - timing.copy_in - timing.kernel - timing.copy_out,
                              absl::Microseconds(step.total.mean_us) - timing.total};
    Cells cells = {step.load.Label(), Number(step.total.server->batch_size)};
    std::string bar;
    for (size_t i = 0; i < parts.size(); ++i) {
      const double microseconds = std::max(absl::ToDoubleMicroseconds(parts[i]), 0.0);
      cells.push_back(Time(std::round(microseconds * 10) / 10));
      absl::StrAppendFormat(&bar, "<i title='%s' style='flex:%.1f;background:%s'></i>", names[i],
                            microseconds, Color(i));
    }
    cells.push_back("<div class='bar'>" + bar + "</div>");
    rows += Row(cells);
  }
  Cells headings = {"load", "batch"};
  for (size_t i = 0; i < names.size(); ++i) headings.push_back(LegendEntry(Color(i), names[i]));
  headings.push_back("share of the mean latency");
  return Section(
      "Where the time goes",
      "Means over requests. Transport is all that the server does not see: gRPC, the network, and any wait "
      "to be sent.",
      Table(headings, rows));
}

Cells Figures(std::string name, const Summary& summary, std::string unsent) {
  Cells cells = {std::move(name), Number(summary.PerSecond())};
  for (const double percentile : {50.0, 90.0, 99.0, 99.9, 100.0})
    cells.push_back(summary.counts.answered > 0 ? Time(summary.LatencyUs(percentile)) : "–");
  const Counts& counts = summary.counts;
  cells.insert(cells.end(), {Number(counts.answered), Number(counts.checked), Alarm(counts.wrong),
                             Alarm(counts.failed), std::move(unsent)});
  return cells;
}

std::string Steps(const Report& report) {
  std::string rows;
  for (const Outcome& step : report.steps) {
    rows += Row(Figures(step.load.Label(), step.total, step.load.rate > 0 ? Number(step.unsent) : "–"));
    for (size_t i = 0; step.kinds.size() > 1 && i < step.kinds.size(); ++i)
      rows += Row(Figures(absl::StrCat("kind ", i + 1), step.kinds[i], ""), "part");
  }
  const Load& load = report.steps.front().load;
  const std::string method = absl::StrCat(
      "The transport is ", Name(load.transport), ", and each step follows a warm-up of ",
      absl::ToDoubleSeconds(load.warm_up), " s. ",
      load.rate > 0 ? "The loop is open: arrivals are Poisson, and timed from when they were due."
                    : "The loop is closed: each answer is followed by the next request.");
  return Section("Steps", method,
                 Table({"load", "answers/s", "p50", "p90", "p99", "p99.9", "max", "answered", "checked",
                        "wrong", "failed", "unsent"},
                       rows));
}

std::string Kinds(const Report& report) {
  std::string rows;
  for (size_t i = 0; const auto& [name, inputs, error, tolerance] : report.kinds) {
    std::string kernels;
    for (const Outcome& step : report.steps) {
      if (step.kinds[i].server) kernels = step.kinds[i].server->kernels;
    }
    rows += Row({absl::StrCat(++i, ". ", EscapeHtml(name)), EscapeHtml(kernels), Number(inputs),
                 absl::StrFormat("%.1e", error), absl::StrFormat("%.1e", tolerance)});
  }
  return Section(
      "Requests",
      "Each input was first sent alone and compared with FP64. Under load, a checked answer must have the "
      "same bits.",
      Table({"kind", "kernel", "inputs", "error", "tolerance"}, rows, "kinds"));
}

}  // namespace

std::string ToHtml(const Report& report) {
  const absl::Status verdict = report.Verdict();
  std::string page = absl::StrCat(
      "<!doctype html>\n<html lang='en'><head><meta charset='utf-8'>"
      "<meta name='viewport' content='width=device-width, initial-scale=1'>\n<title>gemmd load test: ",
      EscapeHtml(report.address), "</title>\n<style>", kHtmlStyle,
      "</style></head><body>\n<h1>gemmd load test</h1>\n<p>",
      EscapeHtml(absl::StrCat(report.address, " · ", report.device_name, " · gemmd ", report.server_version,
                              " · ",
                              absl::FormatTime("%Y-%m-%d %H:%M UTC", report.started, absl::UTCTimeZone()))),
      "</p>\n",
      verdict.ok() ? "<p class='good'>Passed: no request failed, and every checked answer was right.</p>\n"
                   : "<p class='bad'>Failed: " + EscapeHtml(verdict.message()) + "</p>\n");

  std::vector<Outcome> answered = report.steps;
  std::erase_if(answered, [](const Outcome& step) { return step.total.counts.answered == 0; });
  if (!answered.empty())
    absl::StrAppend(&page, Headlines(report, answered), LatencyAgainstThroughput(answered));
  page += Steps(report);
  if (!answered.empty()) absl::StrAppend(&page, Stages(answered), Distributions(answered));
  return absl::StrCat(page, Kinds(report), "</body></html>\n");
}

}  // namespace gemmd::load
