// Sends one product on one connection: in a message if it fits, and in chunks on a stream if not.
#pragma once

#include "client/cpp/connection.h"

namespace gemmd {

struct Route {
  Connection& connection;
  int channel = 0;
  absl::Time deadline;
};

// The arguments' specs must be valid. Of `call`, it reads all but the operands.
absl::StatusOr<MatmulResult> SendProduct(const Route& route, Operands<Argument> arguments,
                                         const MatmulCall& call, int64_t result_bytes);

}  // namespace gemmd
