#include "tensor/checkpoint/progress.h"

#include <unistd.h>

#include <algorithm>
#include <indicators/progress_bar.hpp>
#include <iostream>

#include "absl/strings/str_format.h"
#include "tensor/text.h"

namespace gemmd {

Progress::Progress(std::string_view program, std::function<void(std::string_view)> log, int64_t total_bytes)
    : prefix_(absl::StrCat(program, ": ")), log_(std::move(log)), total_bytes_(total_bytes) {}

Progress::~Progress() { EraseBar(); }

void Progress::Say(std::string_view line) {
  EraseBar();
  log_ ? log_(line) : void(std::cerr << absl::StrCat(prefix_, line, "\n"));
  last_line_ = absl::Now();
}

void Progress::Show(int64_t done_bytes) {
  const std::string amount = absl::StrCat(HumanBytes(done_bytes), " of ", HumanBytes(total_bytes_));
  if (log_ || isatty(STDERR_FILENO) == 0) {
    if (absl::Now() - last_line_ >= absl::Seconds(5)) Say(absl::StrCat("loading, ", amount));
    return;
  }
  namespace option = indicators::option;
  if (bar_ == nullptr) {
    // A bar that reached its end would leave its line behind.
    bar_ = std::make_unique<indicators::ProgressBar>(
        option::Stream{std::cerr}, option::PrefixText{prefix_}, option::BarWidth{24},
        option::MaxProgress{total_bytes_ + 1}, option::ShowElapsedTime{true},
        option::ShowRemainingTime{true});
  }
  bar_->set_option(option::PostfixText{amount});
  bar_->set_progress(std::min(done_bytes, total_bytes_));
}

std::string Progress::Summary(int64_t tensors) const {
  const double seconds = absl::ToDoubleSeconds(absl::Now() - start_);
  return absl::StrFormat("loaded %d tensor%s, %s, in %.2f s (%.2f GB/s)", tensors, tensors == 1 ? "" : "s",
                         HumanBytes(total_bytes_), seconds,
                         static_cast<double>(total_bytes_) / seconds / 1e9);
}

void Progress::EraseBar() {
  if (std::exchange(bar_, nullptr) != nullptr) std::cerr << "\r\x1b[K";
}

}  // namespace gemmd
