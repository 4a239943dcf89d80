// When requests are due, and which. It reads no clock: times are given, and count from the start of the run.
#pragma once

#include <optional>
#include <random>
#include <vector>

#include "absl/random/discrete_distribution.h"
#include "client/cli/load/load.h"
#include "client/cpp/backoff.h"

namespace gemmd::load {

// Permission to send one request.
struct Ticket {
  int probe = 0;
  absl::Duration due;  // Latency counts from here, so time spent waiting to be sent is not hidden.
  absl::Duration issued;
  bool measured = false;  // False in the warm-up.
  bool checked = false;
  Backoff backoff;
};

class Schedule {
 public:
  // Probe i is drawn in proportion to `shares[i]`.
  Schedule(const Load& load, const std::vector<double>& shares, uint64_t seed);

  // The next request, if one is due. Ask only when there is room to send it.
  std::optional<Ticket> Next(absl::Duration now);

  // No more will be issued.
  bool Over(absl::Duration now) const;

  // These two are for an open loop. The second estimates the arrivals before `now` that were never issued.
  absl::Duration next_arrival() const { return next_arrival_; }
  int64_t Backlog(absl::Duration now) const;

 private:
  void DrawArrival();

  const Load load_;
  std::mt19937_64 random_;
  absl::discrete_distribution<int> probes_;
  absl::Duration next_arrival_;
  int64_t warm_ups_ = 0;
  int64_t measured_ = 0;
};

}  // namespace gemmd::load
