#include "server/engine/budget.h"

#include "absl/strings/str_cat.h"
#include "tensor/retry_hint.h"
#include "tensor/text.h"

namespace gemmd {

absl::StatusOr<Reservation> Budget::Reserve(int64_t bytes) {
  int64_t used = used_bytes_;
  while (bytes <= limit_bytes_ - used) {
    if (used_bytes_.compare_exchange_weak(used, used + bytes)) return Reservation(used_bytes_, bytes);
  }
  return WithRetryHint(absl::ResourceExhaustedError(absl::StrCat(
                           "the ", name_, " has no room for ", HumanBytes(bytes), ": ", HumanBytes(used),
                           " of ", HumanBytes(limit_bytes_), " is in use (--", name_, "-bytes)")),
                       bytes <= limit_bytes_ ? retry_ms_ : 0);
}

}  // namespace gemmd
