// The order in which the collective wants its INT4 values.
#pragma once

#include "cute/tensor.hpp"
#include "cutlass/util/mixed_dtype_utils.hpp"

namespace gemmd::bench {

using CutlassFloat8 = cutlass::float_e4m3_t;
using ScaleTable = cutlass::Array<CutlassFloat8, 8>;

inline auto ShuffledLayout(int n, int k) {
  return cute::tile_to_shape(cutlass::compute_memory_reordering_atom<CutlassFloat8>(),
                             cute::make_shape(n, k, 1));
}

}  // namespace gemmd::bench
