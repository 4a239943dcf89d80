// The epilogue as a pass of its own, after a library's plain product.
#include "kernels/ops/for_each.cuh"
#include "kernels/ops/ops.h"
#include "kernels/ops/run_io.cuh"

namespace gemmd {
namespace {

template <typename T>
struct Finisher {
  template <int kCapacity>
  GEMMD_HOST_DEVICE void operator()(const Run<kCapacity>& run) const {
    T values[kCapacity];
    LoadRun(sums, run, values);
    const T row_factor = epilogue.RowFactor<T>(run.matrix, run.row);
    for (int i = 0; i < run.count; ++i) {
      const int64_t column = run.column + i;
      const T value =
          values[i] * row_factor * epilogue.ColumnFactor<T>(run.matrix, column) + epilogue.Bias<T>(column);
      values[i] = epilogue.Complete(value, run.matrix, run.row, column);
    }
    StoreRun(epilogue.d, run, values);
  }

  Strided sums;
  Epilogue epilogue;
};

}  // namespace

absl::Status Finish(Stream& stream, int64_t matrices, const TensorView& sums, const Epilogue& epilogue) {
  const Extent extent{matrices, sums.rows, sums.columns};
  if (NeedsDouble(sums.dtype) || NeedsDouble(epilogue.d.dtype)) {
    return ForEachRun(stream, extent, Finisher<double>{Strided::Of(sums), epilogue});
  }
  return ForEachRun(stream, extent, Finisher<float>{Strided::Of(sums), epilogue});
}

}  // namespace gemmd
