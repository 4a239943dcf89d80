// How hard, how and for how long a server is driven.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/time/time.h"

namespace gemmd::load {

enum class Transport : uint8_t {
  kUnary,    // A call for each request.
  kStream,   // A stream for each caller, and a message for each request.
  kBundles,  // The same, but requests that are ready together share a message.
  kClient,   // A blocking call to the client library, which takes any size.
};

std::string_view Name(Transport transport);
constexpr bool IsStream(Transport transport) {
  return transport == Transport::kStream || transport == Transport::kBundles;
}

struct Load {
  static constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

  Transport transport = Transport::kUnary;
  int callers = 1;
  int window = 1;  // Requests that each caller may have open. Above 1 only on streams.
  // Poisson arrivals a second, which wait if every window is full. 0 is a closed loop, with full windows.
  double rate = 0;
  int connections = 8;  // Callers share them. No more are opened than there are callers.
  int threads = 0;      // Callers share these too. 0 is one for every two cores.

  absl::Duration warm_up;
  // After the warm-up, sending stops at whichever of these two comes first.
  absl::Duration duration = absl::Seconds(5);
  int64_t requests = kUnlimited;

  absl::Duration timeout = absl::InfiniteDuration();  // For a unary call, and for the last answers.
  int64_t check_every = 1;                            // One answer in this many is checked.

  // "64 callers", "8 streams x 16" or "2000/s".
  std::string Label() const;
};

// The callers, rate and requests of thread `index` of `count`, which must not exceed the callers.
Load ShareOf(const Load& load, int index, int count);

}  // namespace gemmd::load
