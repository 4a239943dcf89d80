#include <nlohmann/json.hpp>

#include "client/cli/load/report.h"

namespace gemmd::load {
namespace {

using Json = nlohmann::ordered_json;

std::string PercentileName(double percentile) {
  if (percentile == 0) return "min";
  return percentile == 100 ? "max" : absl::StrCat("p", percentile);
}

Json Encode(const ServerSummary& server) {
  Json json = {
      {"device", server.device}, {"kernels", server.kernels}, {"mean_batch_size", server.batch_size}};
  for (const auto& [name, stage] : kTimingStages)
    json["mean_us"][name] = absl::ToDoubleMicroseconds(server.timing.*stage);
  return json;
}

Json Encode(const Summary& summary) {
  Json json = {{"answered", summary.counts.answered},
               {"failed", summary.counts.failed},
               {"checked", summary.counts.checked},
               {"wrong", summary.counts.wrong},
               {"failures", Json::object()},
               {"seconds", summary.seconds},
               {"requests_per_second", summary.PerSecond()},
               {"latency_us", nullptr},
               {"server", summary.server ? Encode(*summary.server) : nullptr}};
  for (const auto& [code, count] : summary.failures) json["failures"][absl::StatusCodeToString(code)] = count;
  if (summary.counts.answered == 0) return json;
  json["latency_us"]["mean"] = summary.mean_us;
  for (double percentile : kPercentiles)
    json["latency_us"][PercentileName(percentile)] = summary.LatencyUs(percentile);
  return json;
}

Json Encode(const Outcome& step) {
  const Load& load = step.load;
  Json json = {{"transport", Name(load.transport)},
               {"callers", load.callers},
               {"window", load.window},
               {"connections", std::min(load.connections, load.callers)},
               {"rate", load.rate > 0 ? Json(load.rate) : nullptr},
               {"warm_up_seconds", absl::ToDoubleSeconds(load.warm_up)},
               {"unsent", step.unsent},
               {"resent", step.resent},
               {"generator_cores", step.generator_cores}};
  json.update(Encode(step.total));
  for (const Summary& kind : step.kinds) json["kinds"].push_back(Encode(kind));
  return json;
}

}  // namespace

std::string ToJson(const Report& report) {
  const absl::Status verdict = report.Verdict();
  Json json = {{"server",
                {{"address", report.address},
                 {"device_name", report.device_name},
                 {"version", report.server_version}}},
               {"started", absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", report.started, absl::UTCTimeZone())},
               {"passed", verdict.ok()},
               {"failure", verdict.ok() ? nullptr : Json(verdict.message())}};
  for (const auto& [name, inputs, error, tolerance] : report.kinds)
    json["kinds"].push_back({{"name", name}, {"inputs", inputs}, {"error", error}, {"tolerance", tolerance}});
  for (const Outcome& step : report.steps) json["steps"].push_back(Encode(step));
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

}  // namespace gemmd::load
