// Who may do what.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace gemmd {

constexpr std::string_view kAuthorization = "authorization";  // The header that carries a token.

// Each includes those before it.
enum class Role : uint8_t {
  kCompute,  // Multiply, and list what there is.
  kWrite,    // Put, get, delete, and keep results too.
};

// Thread-safe. Its errors never repeat a token.
class Tokens {
 public:
  // Takes the tokens in `file`, whose lines are "compute TOKEN" or "write TOKEN", in place of all others.
  absl::Status Replace(std::string_view file) ABSL_LOCKS_EXCLUDED(mutex_);

  // `authorization` is the value of that header. Fails with UNAUTHENTICATED or PERMISSION_DENIED.
  absl::Status Check(std::string_view authorization, Role needed) const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  mutable absl::Mutex mutex_;
  std::vector<std::pair<std::string, Role>> roles_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gemmd
