// What gemmctl load prints as it goes.
#pragma once

#include <ostream>

#include "client/cli/load/generator.h"

namespace gemmd::load {

void PrintKinds(std::ostream& out, const std::vector<Kind>& kinds);
void PrintLoad(std::ostream& out, const Load& load);
void PrintOutcome(std::ostream& out, const Outcome& outcome);

// A line on standard error, if that is a terminal. It is rewritten in place, and erased at the end.
class ProgressLine {
 public:
  explicit ProgressLine(const Load& load);
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void Show(const Progress& progress) const;

 private:
  const Load load_;
  const bool visible_;
};

}  // namespace gemmd::load
