#include "client/cli/load/chart.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace gemmd::load {
namespace {

// The picture, and the plot within it.
constexpr int kWidth = 920;
constexpr int kHeight = 380;
constexpr int kLeft = 76;
constexpr int kRight = 884;
constexpr int kTop = 24;
constexpr int kBottom = 330;

constexpr double kCharacterWidth = 6.6;
constexpr double kLineHeight = 14;

// ..., 0.5, 1, 2, 5, 10, ... with 1 at index 0.
double RoundNumber(int index) {
  const auto decade = static_cast<int>(std::floor(index / 3.0));
  return std::array{1, 2, 5}[index - 3 * decade] * std::pow(10.0, decade);
}

int IndexOfRoundNumberFrom(double value) {
  int index = 3 * static_cast<int>(std::floor(std::log10(value)));
  while (RoundNumber(index) < value) ++index;
  return index;
}

double Across(const Axis& x, double value) { return std::lerp(kLeft, kRight, x.Position(value)); }
double Down(const Axis& y, double value) { return std::lerp(kBottom, kTop, y.Position(value)); }

std::string Text(std::string_view style, double x, double y, std::string_view text) {
  return absl::StrFormat("<text class='%s' x='%.1f' y='%.1f'>%s</text>\n", style, x, y, EscapeHtml(text));
}

std::string Grid(const Axis& x, const Axis& y) {
  std::string svg;
  for (const auto& [value, label] : x.ticks) {
    absl::StrAppendFormat(&svg, "<path class='grid' d='M%.1f %dV%d'/>%s", Across(x, value), kTop, kBottom,
                          Text("middle", Across(x, value), kBottom + 18, label));
  }
  for (const auto& [value, label] : y.ticks) {
    absl::StrAppendFormat(&svg, "<path class='grid' d='M%d %.1fH%d'/>%s", kLeft, Down(y, value), kRight,
                          Text("end", kLeft - 8, Down(y, value) + 4, label));
  }
  return absl::StrCat(svg, Text("middle", (kLeft + kRight) / 2.0, kHeight - 8, x.title),
                      "<g transform='rotate(-90)'>", Text("middle", -(kTop + kBottom) / 2.0, 12, y.title),
                      "</g>");
}

std::string Line(const Axis& x, const Axis& y, const Series& series) {
  std::string corners;
  std::string dots;
  for (const Series::Point& point : series.points) {
    absl::StrAppendFormat(&corners, "%.1f,%.1f ", Across(x, point.x), Down(y, point.y));
    absl::StrAppendFormat(&dots, "<circle cx='%.1f' cy='%.1f' r='3.5'><title>%s</title></circle>\n",
                          Across(x, point.x), Down(y, point.y), EscapeHtml(point.tooltip));
  }
  return absl::StrFormat("<g class='series' style='color:%s'><polyline points='%s'/>\n%s</g>\n",
                         EscapeHtml(series.color), corners, dots);
}

// Leaves out a label that would touch an earlier one.
std::string Labels(const Axis& x, const Axis& y, const Series& series) {
  struct Box {
    double middle, baseline, half_width;
  };
  std::vector<Box> boxes;
  std::string svg;
  for (const Series::Point& point : series.points) {
    const double half_width = static_cast<double>(point.label.size()) * kCharacterWidth / 2;
    const Box box = {std::min(Across(x, point.x), kWidth - half_width), Down(y, point.y) - 10, half_width};
    const auto touches = [&](const Box& other) {
      return std::abs(box.middle - other.middle) < box.half_width + other.half_width &&
             std::abs(box.baseline - other.baseline) < kLineHeight;
    };
    if (point.label.empty() || std::ranges::any_of(boxes, touches)) continue;
    boxes.push_back(box);
    svg += Text("middle label", box.middle, box.baseline, point.label);
  }
  return svg;
}

}  // namespace

std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

Axis Axis::Linear(std::string title, double most, const Format& format) {
  constexpr int kMostSteps = 8;
  if (most <= 0) most = 1;
  const double step = RoundNumber(IndexOfRoundNumberFrom(most / kMostSteps));
  Axis axis = {.title = std::move(title)};
  for (int i = 0; (i - 1) * step < most; ++i) axis.ticks.push_back({i * step, format(i * step)});
  return axis;
}

Axis Axis::Logarithmic(std::string title, double least, double most, const Format& format) {
  const int first = IndexOfRoundNumberFrom(least) - 1;
  const int last = IndexOfRoundNumberFrom(most);
  const bool crowded = last - first > 12;
  Axis axis = {.title = std::move(title), .logarithmic = true};
  for (int i = first; i <= last; ++i)
    axis.ticks.push_back({RoundNumber(i), crowded && i % 3 != 0 ? "" : format(RoundNumber(i))});
  return axis;
}

double Axis::Position(double value) const {
  const double first = ticks.front().value;
  const double last = ticks.back().value;
  value = std::clamp(value, first, last);
  return logarithmic ? std::log(value / first) / std::log(last / first) : (value - first) / (last - first);
}

std::string LegendEntry(std::string_view color, std::string_view name) {
  return absl::StrFormat("<span><i style='background:%s'></i>%s</span>", EscapeHtml(color), EscapeHtml(name));
}

std::string LineChart(const Axis& x, const Axis& y, const std::vector<Series>& series) {
  std::string legend;
  std::string svg = Grid(x, y);
  for (const Series& line : series) {
    legend += LegendEntry(line.color, line.name);
    svg += Line(x, y, line);
  }
  for (const Series& line : series) svg += Labels(x, y, line);
  return absl::StrFormat(
      "<div class='legend'>%s</div>\n<div class='wide'><svg viewBox='0 0 %d %d' role='img' aria-label='%s "
      "against "
      "%s'>\n%s</svg></div>\n",
      legend, kWidth, kHeight, EscapeHtml(y.title), EscapeHtml(x.title), svg);
}

}  // namespace gemmd::load
