#include "tensor/text.h"

#include <array>
#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "tensor/retry_hint.h"

namespace gemmd {

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 256;
  if (text.size() <= kLongest) return absl::StrCat("\"", absl::Utf8SafeCHexEscape(text), "\"");
  // Escaping every high byte keeps the message valid UTF-8 wherever the cut falls.
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kLongest / 4)), "...\"");
}

std::string HumanBytes(int64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  int unit = 0;
  for (int64_t rest = bytes; rest >= 1024; rest /= 1024) ++unit;
  return absl::StrFormat("%.4g %s", std::ldexp(bytes, -10 * unit), kUnits[unit]);
}

absl::Status WithContext(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return WithRetryHint({status.code(), absl::StrCat(context, ": ", status.message())}, RetryHintMs(status));
}

}  // namespace gemmd
