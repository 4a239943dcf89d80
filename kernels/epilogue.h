// From a finished sum to an element of D. Custom kernels and the fallback share it.
#pragma once

#include <cstdint>

#include "kernels/problem.h"
#include "tensor/activation.h"
#include "tensor/scalar.h"

namespace gemmd {

// Elements by (matrix, row, column). A stride of 0 broadcasts; null data means that there are none.
struct Strided {
  static Strided Of(const TensorView& view) {
    return {view.origin(), view.batch_stride(), view.row_stride(), view.column_stride(), view.dtype};
  }

  // The scales of a view for which HasOuterScales holds, by its rows.
  static Strided RowScales(const TensorView& view);

  GEMMD_HOST_DEVICE int64_t Index(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * batch_stride + row * row_stride + column * column_stride;
  }

  template <typename T>
  GEMMD_HOST_DEVICE T Load(int64_t matrix, int64_t row, int64_t column) const {
    return LoadElement<T>(dtype, data, Index(matrix, row, column));
  }

  template <typename T>
  GEMMD_HOST_DEVICE T LoadOr(T absent, int64_t matrix, int64_t row, int64_t column) const {
    return data == nullptr ? absent : Load<T>(matrix, row, column);
  }

  void* data = nullptr;
  int64_t batch_stride = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  DType dtype = DType::kFloat32;
};

// Whether `view` has at most one scale for each of its rows, so that scaling can wait until after the sum.
bool HasOuterScales(const TensorView& view);

struct Epilogue {
  // For sums to which the scales of the flagged operands have not been applied.
  static Epilogue Of(const Problem& problem, bool scale_by_a, bool scale_by_b);

  // An element is Complete(sum * RowFactor * ColumnFactor + Bias). T is the precision to work in.
  template <typename T>
  GEMMD_HOST_DEVICE T RowFactor(int64_t matrix, int64_t row) const {
    return static_cast<T>(alpha) * a_scales.LoadOr<T>(1, matrix, row, 0);
  }
  template <typename T>
  GEMMD_HOST_DEVICE T ColumnFactor(int64_t matrix, int64_t column) const {
    return b_scales.LoadOr<T>(1, matrix, column, 0);
  }
  template <typename T>
  GEMMD_HOST_DEVICE T Bias(int64_t column) const {
    return bias.LoadOr<T>(0, 0, 0, column);
  }
  template <typename T>
  GEMMD_HOST_DEVICE T Complete(T value, int64_t matrix, int64_t row, int64_t column) const {
    if (c.data != nullptr) value += static_cast<T>(beta) * c.Load<T>(matrix, row, column);
    return Activate(activation, value);
  }

  Strided d;
  Strided a_scales;  // By row of D.
  Strided b_scales;  // By column of D, which is their row.
  Strided c;
  Strided bias;
  double alpha = 1;
  double beta = 0;
  Activation activation = Activation::kNone;
};

}  // namespace gemmd
