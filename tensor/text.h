// Pieces of error messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace gemmd {

// Text from a caller or a file, made safe for a message or a log: quoted, escaped and cut short.
std::string Quoted(std::string_view text);

// "512 B", "1.5 MiB".
std::string HumanBytes(int64_t bytes);

// `status` with "`context`: " before its message. OK stays OK.
absl::Status WithContext(std::string_view context, const absl::Status& status);

template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

}  // namespace gemmd
