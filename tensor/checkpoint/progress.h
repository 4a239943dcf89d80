// Tells the user how far a load has come, on standard error.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/time/clock.h"

namespace indicators {
class ProgressBar;
}  // namespace indicators

namespace gemmd {

// A bar on a terminal, and a line every few seconds in a log. For one thread.
class Progress {
 public:
  // Every line starts with `program`, unless there is a `log` to take the lines.
  Progress(std::string_view program, std::function<void(std::string_view)> log, int64_t total_bytes);
  ~Progress();

  void Say(std::string_view line);
  void Show(int64_t done_bytes);
  // A line about the whole load, once it is done.
  std::string Summary(int64_t tensors) const;

 private:
  void EraseBar();

  const std::string prefix_;
  const std::function<void(std::string_view)> log_;
  const int64_t total_bytes_;
  const absl::Time start_ = absl::Now();
  absl::Time last_line_ = start_;
  std::unique_ptr<indicators::ProgressBar> bar_;  // Null while none is on the screen.
};

}  // namespace gemmd
