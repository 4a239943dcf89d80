// The kinds of INT4 weight that take different paths through the kernels.
#pragma once

#include <vector>

#include "tests/support/testing.h"

namespace gemmd {

// A weight for each main loop, with records in the units and in the table.
inline std::vector<TensorSpec> EveryKindOfWeight(int64_t n, int64_t k, DType activations) {
  const DType own = activations == kF16 ? kF16 : kBf16;
  return {Int4Spec(n, k, 128, false, false, own),  Int4Spec(n, k, 0, false, false, own),
          Int4Spec(n, k, 32, true, false, kF32),   Int4Spec(n, k, 64, true, true, kF16),
          Int4Spec(n, k, 128, true, false, kBf16), Int4Spec(n, k, 256, false, false, kF32)};
}

}  // namespace gemmd
