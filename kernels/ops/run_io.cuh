// Moves a run between memory of any type and registers, choosing the type once for the whole run.
#pragma once

#include "kernels/epilogue.h"
#include "kernels/ops/for_each.cuh"

namespace gemmd {

// Whether FP32 would round some value of this type.
constexpr bool NeedsDouble(DType dtype) { return dtype == DType::kFloat64 || dtype == DType::kInt32; }

// `from` must be row-major.
template <typename T, int kCapacity>
GEMMD_HOST_DEVICE void LoadRun(const Strided& from, const Run<kCapacity>& run, T (&values)[kCapacity]) {
  const int64_t first = from.Index(run.matrix, run.row, run.column);
  VisitElements(from.dtype, from.data, [&](const auto* elements) {
    for (int i = 0; i < run.count; ++i) values[i] = ScalarCast<T>(elements[first + i]);
  });
}

template <typename T, int kCapacity>
GEMMD_HOST_DEVICE void StoreRun(const Strided& to, const Run<kCapacity>& run, const T (&values)[kCapacity]) {
  const int64_t first = to.Index(run.matrix, run.row, run.column);
  VisitElements(to.dtype, to.data, [&](auto* elements) {
    for (int i = 0; i < run.count; ++i) Assign(elements[first + i * to.column_stride], values[i]);
  });
}

}  // namespace gemmd
