#include "client/cli/load/sweep.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tensor/text.h"

namespace gemmd::load {
namespace {

constexpr size_t kMostSteps = 100;

template <typename T>
absl::StatusOr<T> ParseNumber(std::string_view text, T most) {
  double value = 0;
  if (absl::SimpleAtod(text, &value) && value >= 0.001 && value <= most && static_cast<T>(value) == value)
    return static_cast<T>(value);
  return Invalid(Quoted(text), " is not a positive ", std::is_integral_v<T> ? "whole " : "", "number up to ",
                 static_cast<int64_t>(most));
}

template <typename T>
absl::StatusOr<std::vector<T>> ParseList(std::string_view list, T most) {
  std::vector<T> values;
  for (const std::string_view item : absl::StrSplit(list, ',')) {
    const size_t dots = item.find("..");
    const std::string_view rest = dots == std::string_view::npos ? item : item.substr(dots + 2);
    const size_t plus = dots == std::string_view::npos ? dots : rest.find('+');
    ABSL_ASSIGN_OR_RETURN(const T first, ParseNumber(item.substr(0, dots), most));
    ABSL_ASSIGN_OR_RETURN(const T last, ParseNumber(rest.substr(0, plus), most));
    if (last < first) return Invalid(Quoted(item), " ends before it starts");
    T step = 0;
    if (plus != std::string_view::npos) {
      ABSL_ASSIGN_OR_RETURN(step, ParseNumber(rest.substr(plus + 1), most));
    }
    // The margin keeps a sum's rounding from repeating the last value.
    T value = first;
    while (value < last * (1 - 1e-9) && values.size() < kMostSteps) {
      values.push_back(value);
      value += step > 0 ? step : value;
    }
    values.push_back(last);
    if (values.size() > kMostSteps) return Invalid("a sweep has at most ", kMostSteps, " steps");
  }
  return values;
}

template <typename T>
absl::Status Vary(std::vector<Load>& steps, T Load::* field, std::string_view list, T most) {
  if (list.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const std::vector<T> values, ParseList(list, most));
  if (values.size() > 1 && steps.size() > 1)
    return Invalid("only one of --callers, --window and --rate may have several values");
  for (Load step : std::exchange(steps, {})) {
    for (const T value : values) {
      step.*field = value;
      steps.push_back(step);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Load>> Steps(const Load& base, const Sweep& sweep) {
  if (!sweep.window.empty() && !IsStream(base.transport))
    return Invalid("--window needs --transport=stream or --transport=bundles");
  std::vector<Load> steps = {base};
  ABSL_RETURN_IF_ERROR(WithContext("--callers", Vary(steps, &Load::callers, sweep.callers, 4096)));
  ABSL_RETURN_IF_ERROR(WithContext("--window", Vary(steps, &Load::window, sweep.window, 1024)));
  ABSL_RETURN_IF_ERROR(WithContext("--rate", Vary(steps, &Load::rate, sweep.rate, 1e7)));
  return steps;
}

}  // namespace gemmd::load
