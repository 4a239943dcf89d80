// Sends one product on one channel: in a message if it fits, and in chunks on a stream if not.
#pragma once

#include "client/cpp/connection.h"

namespace gemmd {

// The arguments' specs must be valid. Of `call`, it reads all but the operands. A stored argument that the
// replica lacks is uploaded again, if it can be.
absl::StatusOr<MatmulResult> SendProduct(const Route& route, Operands<Argument> arguments,
                                         const MatmulCall& call, int64_t result_bytes);

}  // namespace gemmd
