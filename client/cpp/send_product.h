// Sends one request on one channel: in a message if it fits, and in chunks on a stream if not.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "client/cpp/connection.h"

namespace gemmd {

// All of `call` but its operands.
v1::MatmulRequest Describe(const MatmulCall& call);

// Checks the arguments.
absl::StatusOr<Product> Infer(Operands<Argument> arguments, const MatmulCall& call);

// What makes Matmul into Linear.
MatmulCall AsLinear(const Argument& weight, MatmulCall call);

// How the server's errors about an operand start. Operands are numbered as in Operands::TryEach.
std::string ErrorPrefix(int place);

struct Outgoing {
  v1::MatmulRequest request;
  Operands<const TensorSource*> sources{};  // Those that are not null are still to be added to it.
  std::vector<std::pair<std::string, const StoredTensor*>> stored;  // By how an error about each starts.
  int64_t largest_bytes = 0;                                        // Of the request or the response.
};

// A stored tensor that the replica lacks is uploaded again, if it can be.
absl::StatusOr<MatmulResult> Send(const Route& route, const Outgoing& outgoing);

// The arguments' specs must be valid. Of `call`, it reads all but the operands.
absl::StatusOr<MatmulResult> SendProduct(const Route& route, Operands<Argument> arguments,
                                         const MatmulCall& call, int64_t result_bytes);

}  // namespace gemmd
