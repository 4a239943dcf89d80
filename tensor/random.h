// Reproducible random tensors, for the start-up check, the load tester, benchmarks and tests.
#pragma once

#include <cstdint>

#include "tensor/tensor.h"

namespace gemmd {

// Gaussian values, with scales of either sign, zero points and a group index if `spec`, which must be
// valid, has them.
Tensor RandomTensor(const TensorSpec& spec, uint64_t seed);

}  // namespace gemmd
