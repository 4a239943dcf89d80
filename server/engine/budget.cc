#include "server/engine/budget.h"

#include "absl/strings/str_cat.h"
#include "tensor/retry_hint.h"
#include "tensor/text.h"

namespace gemmd {

Reservation& Reservation::operator=(Reservation&& other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(bytes_, other.bytes_);
  std::swap(lasting_, other.lasting_);
  return *this;
}

Reservation::~Reservation() {
  if (budget_ == nullptr) return;
  if (lasting_) budget_->lasting_bytes_ -= bytes_;
  budget_->used_bytes_ -= bytes_;
}

void Reservation::MakeLasting() {
  lasting_ = true;
  budget_->lasting_bytes_ += bytes_;
}

absl::StatusOr<Reservation> Budget::Reserve(int64_t bytes) {
  int64_t used = used_bytes_;
  while (bytes <= limit_bytes_ - used) {
    if (used_bytes_.compare_exchange_weak(used, used + bytes)) return Reservation(*this, bytes);
  }
  return WithRetryHint(absl::ResourceExhaustedError(absl::StrCat(
                           "the ", name_, " has no room for ", HumanBytes(bytes), ": ", HumanBytes(used),
                           " of ", HumanBytes(limit_bytes_), " is in use (--", name_, "-bytes)")),
                       bytes <= limit_bytes_ - lasting_bytes_ ? retry_ms_ : 0);
}

}  // namespace gemmd
