#include "client/cli/load/schedule.h"

#include <algorithm>

namespace gemmd::load {

Schedule::Schedule(const Load& load, const std::vector<double>& shares, uint64_t seed)
    : load_(load), random_(seed), probes_(shares.begin(), shares.end()) {
  DrawArrival();
}

std::optional<Ticket> Schedule::Next(absl::Duration now) {
  if (Over(now) || next_arrival_ > now) return std::nullopt;
  const bool measured = now >= load_.warm_up;
  const int64_t index = measured ? measured_++ : warm_ups_++;
  const Ticket ticket = {.probe = probes_(random_),
                         .due = load_.rate > 0 ? next_arrival_ : now,
                         .issued = now,
                         .measured = measured,
                         .checked = index % load_.check_every == 0};
  DrawArrival();
  return ticket;
}

bool Schedule::Over(absl::Duration now) const {
  return now >= load_.warm_up + load_.duration || (now >= load_.warm_up && measured_ >= load_.requests);
}

int64_t Schedule::Backlog(absl::Duration now) const {
  const absl::Duration behind = std::min(now, load_.warm_up + load_.duration) - next_arrival_;
  if (behind < absl::Milliseconds(10)) return 0;  // A thread that woke late at the very end.
  const auto arrivals = static_cast<int64_t>(absl::ToDoubleSeconds(behind) * load_.rate);
  return std::clamp<int64_t>(arrivals, 0, load_.requests - measured_);
}

void Schedule::DrawArrival() {
  if (load_.rate > 0) next_arrival_ += absl::Seconds(std::exponential_distribution(load_.rate)(random_));
}

}  // namespace gemmd::load
