// Bounds memory in bytes.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace gemmd {

// A claim on a Budget, released by its destructor. The budget must outlive it.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&& other) noexcept : used_(other.used_), bytes_(std::exchange(other.bytes_, 0)) {}
  Reservation& operator=(Reservation&& other) noexcept {
    std::swap(used_, other.used_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Reservation() {
    if (bytes_ > 0) *used_ -= bytes_;
  }

 private:
  friend class Budget;
  Reservation(std::atomic<int64_t>& used, int64_t bytes) : used_(&used), bytes_(bytes) {}

  std::atomic<int64_t>* used_ = nullptr;
  int64_t bytes_ = 0;
};

// Thread-safe.
class Budget {
 public:
  // `name` appears in errors, with the flag --`name`-bytes. A refusal carries `retry_ms`, if that is not 0
  // and the claim could ever fit.
  Budget(std::string name, int64_t limit_bytes, int64_t retry_ms)
      : name_(std::move(name)), limit_bytes_(limit_bytes), retry_ms_(retry_ms) {}

  // Never waits: RESOURCE_EXHAUSTED if the bytes are not free now.
  absl::StatusOr<Reservation> Reserve(int64_t bytes);

  int64_t limit_bytes() const { return limit_bytes_; }
  int64_t used_bytes() const { return used_bytes_; }

 private:
  const std::string name_;
  const int64_t limit_bytes_;
  const int64_t retry_ms_;
  std::atomic<int64_t> used_bytes_ = 0;
};

}  // namespace gemmd
