#include "kernels/epilogue.h"

namespace gemmd {

bool HasOuterScales(const TensorView& view) {
  if (view.dtype == DType::kInt4) return false;
  const bool one_down = view.quant.block_rows >= view.stored_rows;
  const bool one_across = view.quant.block_columns >= view.stored_columns;
  if (!view.scaled || (one_down && one_across)) return true;
  return view.transposed ? one_down && view.quant.block_columns == 1
                         : one_across && view.quant.block_rows == 1;
}

Strided Strided::RowScales(const TensorView& view) {
  if (!view.scaled) return {};
  const int64_t down = view.quant.block_rows < view.stored_rows ? 1 : 0;
  const int64_t across = view.quant.block_columns < view.stored_columns ? 1 : 0;
  const int64_t first = view.first_row * down + view.first_column * across;
  return {.data = static_cast<std::byte*>(view.scales) + ByteCount(view.quant.scale_dtype, first),
          .batch_stride = view.batch_step * down,
          .row_stride = down + across,
          .dtype = view.quant.scale_dtype};
}

Epilogue Epilogue::Of(const Problem& problem, bool scale_by_a, bool scale_by_b) {
  return {.d = Strided::Of(problem.d),
          .a_scales = scale_by_a ? Strided::RowScales(problem.a) : Strided{},
          .b_scales = scale_by_b ? Strided::RowScales(problem.b.Transposed()) : Strided{},
          .c = problem.c ? Strided::Of(*problem.c) : Strided{},
          .bias = problem.bias ? Strided::Of(*problem.bias) : Strided{},
          .alpha = problem.alpha,
          .beta = problem.beta,
          .activation = problem.activation};
}

}  // namespace gemmd
