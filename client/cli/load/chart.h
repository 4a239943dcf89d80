// Line charts as inline SVG, styled by the page that holds them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace gemmd::load {

// Makes any text safe between tags and in a quoted attribute.
std::string EscapeHtml(std::string_view text);

struct Axis {
  struct Tick {
    double value = 0;
    std::string label;
  };
  using Format = std::function<std::string(double)>;

  // From 0 to a round number that is at least `most`.
  static Axis Linear(std::string title, double most, const Format& format);
  // Between round numbers that enclose `least` and `most`, which must be positive.
  static Axis Logarithmic(std::string title, double least, double most, const Format& format);

  // 0 at the first tick and 1 at the last.
  double Position(double value) const;

  std::string title;
  bool logarithmic = false;
  std::vector<Tick> ticks;  // At least two, ascending.
};

struct Series {
  struct Point {
    double x = 0;
    double y = 0;
    std::string tooltip;
    std::string label;  // Drawn above the point, where there is room.
  };

  std::string name;
  std::string color;  // CSS.
  std::vector<Point> points;
};

// A legend and the chart. All text is escaped.
std::string LineChart(const Axis& x, const Axis& y, const std::vector<Series>& series);

// A colored square and a name.
std::string LegendEntry(std::string_view color, std::string_view name);

}  // namespace gemmd::load
