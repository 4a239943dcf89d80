// Bounds memory in bytes.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace gemmd {

class Budget;

// A claim on a Budget, released by its destructor. The budget must outlive it.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&& other) noexcept { *this = std::move(other); }
  Reservation& operator=(Reservation&& other) noexcept;
  ~Reservation();

  // Says that waiting will not free these bytes. Call it at most once.
  void MakeLasting();

 private:
  friend class Budget;
  Reservation(Budget& budget, int64_t bytes) : budget_(&budget), bytes_(bytes) {}

  Budget* budget_ = nullptr;
  int64_t bytes_ = 0;
  bool lasting_ = false;
};

// Thread-safe.
class Budget {
 public:
  // `name` appears in errors, with the flag --`name`-bytes. A refusal carries `retry_ms`, unless the claim
  // could not fit even beside the lasting ones alone.
  Budget(std::string name, int64_t limit_bytes, int64_t retry_ms)
      : name_(std::move(name)), limit_bytes_(limit_bytes), retry_ms_(retry_ms) {}

  // Never waits: RESOURCE_EXHAUSTED if the bytes are not free now.
  absl::StatusOr<Reservation> Reserve(int64_t bytes);

  int64_t limit_bytes() const { return limit_bytes_; }
  int64_t used_bytes() const { return used_bytes_; }
  int64_t lasting_bytes() const { return lasting_bytes_; }

 private:
  friend class Reservation;

  const std::string name_;
  const int64_t limit_bytes_;
  const int64_t retry_ms_;
  std::atomic<int64_t> used_bytes_ = 0;
  std::atomic<int64_t> lasting_bytes_ = 0;
};

}  // namespace gemmd
