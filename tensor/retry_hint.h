// Marks a refusal that waiting can cure.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace gemmd {

constexpr std::string_view kRetryHintPayload = "gemmd/retry-after-ms";

inline absl::Status WithRetryHint(absl::Status status, int64_t milliseconds) {
  if (milliseconds > 0) status.SetPayload(kRetryHintPayload, absl::Cord(absl::StrCat(milliseconds)));
  return status;
}

// 0 if there is none.
inline int64_t RetryHintMs(const absl::Status& status) {
  int64_t milliseconds = 0;
  const auto payload = status.GetPayload(kRetryHintPayload);
  return payload && absl::SimpleAtoi(std::string(*payload), &milliseconds) ? milliseconds : 0;
}

}  // namespace gemmd
