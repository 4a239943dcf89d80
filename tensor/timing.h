// Where a request's time went. proto/gemmd/v1/matmul.proto defines each stage.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "absl/time/time.h"

namespace gemmd {

struct Timing {
  absl::Duration queue;
  absl::Duration copy_in;
  absl::Duration kernel;
  absl::Duration copy_out;
  absl::Duration total;
};

inline constexpr std::array<std::pair<std::string_view, absl::Duration Timing::*>, 5> kTimingStages = {{
    {"queue", &Timing::queue},
    {"copy_in", &Timing::copy_in},
    {"kernel", &Timing::kernel},
    {"copy_out", &Timing::copy_out},
    {"total", &Timing::total},
}};

}  // namespace gemmd
