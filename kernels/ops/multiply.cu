#include "kernels/ops/for_each.cuh"
#include "kernels/ops/multiply.h"
#include "kernels/ops/run_io.cuh"

namespace gemmd {
namespace {

template <typename T>
struct Multiplier {
  template <int kCapacity>
  GEMMD_HOST_DEVICE void operator()(const Run<kCapacity>& run) const {
    T products[kCapacity];
    T by[kCapacity];
    LoadRun(values, run, products);
    LoadRun(factors, run, by);
    for (int i = 0; i < run.count; ++i) products[i] *= by[i];
    StoreRun(values, run, products);
  }

  Strided values;
  Strided factors;
};

}  // namespace

absl::Status MultiplyElements(Stream& stream, const TensorView& values, const TensorView& factors) {
  const Extent extent{1, values.rows, values.columns};
  if (NeedsDouble(values.dtype) || NeedsDouble(factors.dtype))
    return ForEachRun(stream, extent, Multiplier<double>{Strided::Of(values), Strided::Of(factors)});
  return ForEachRun(stream, extent, Multiplier<float>{Strided::Of(values), Strided::Of(factors)});
}

}  // namespace gemmd
