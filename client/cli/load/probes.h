// The requests that a load test repeats, and the answers that it expects.
#pragma once

#include <vector>

#include "client/cpp/client.h"

namespace gemmd::cli {

struct Probe {
  Tensor input;
  Tensor answer;  // What the server gave when the request was sent alone.
};

struct Probes {
  std::vector<Probe> items;
  double error = 0;  // Of all the answers together, against the FP64 reference.
  double tolerance = 0;
};

// Sends random inputs of spec `input` one at a time, and judges the answers against the stored weight.
absl::StatusOr<Probes> MakeProbes(const Client& client, const TensorSpec& input, const StoredTensor& weight,
                                  const MatmulCall& call);

}  // namespace gemmd::cli
