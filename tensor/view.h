// A window on a tensor's memory, wherever that lives. Plain data, so a kernel can take it by value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "tensor/portability.h"
#include "tensor/spec.h"

namespace gemmd {

// Every tensor is stored as one row-major matrix. A view shows a batch of equal rectangles of it, possibly
// transposed. Scales are indexed by stored position, so windows and transposes need not know about them.
struct TensorView {
  // The whole of a tensor. Pointers may be null while the view is only used for planning.
  static TensorView Of(const TensorSpec& spec, void* data = nullptr, void* scales = nullptr) {
    TensorView view = Dense(spec.dtype, data, spec.rows(), spec.columns(), spec.columns());
    if (spec.quant) {
      view.scaled = true;
      view.scales = scales;
      view.quant = *spec.quant;
      view.quant.block_rows = spec.block_rows();
      view.quant.block_columns = spec.block_columns();
    }
    return view;
  }

  // Unscaled matrices, one directly after the other.
  static TensorView Dense(DType dtype, void* data, int64_t rows, int64_t columns, int64_t pitch) {
    return {.dtype = dtype,
            .data = data,
            .stored_rows = rows,
            .stored_columns = columns,
            .pitch = pitch,
            .batch_step = rows,
            .rows = rows,
            .columns = columns};
  }

  constexpr TensorView Transposed() const {
    TensorView view = *this;
    view.transposed = !transposed;
    std::swap(view.rows, view.columns);
    return view;
  }

  // The rectangle at (`row`, `column`) of each matrix from number `batch` on.
  constexpr TensorView Window(int64_t batch, int64_t row, int64_t row_count, int64_t column,
                              int64_t column_count) const {
    TensorView view = *this;
    view.first_row += batch * batch_step + (transposed ? column : row);
    view.first_column += transposed ? row : column;
    view.rows = row_count;
    view.columns = column_count;
    return view;
  }

  // Steps between elements, and the address of the first. None of these applies to INT4.
  constexpr int64_t row_stride() const { return transposed ? 1 : pitch; }
  constexpr int64_t column_stride() const { return transposed ? pitch : 1; }
  constexpr int64_t batch_stride() const { return batch_step * pitch; }
  GEMMD_HOST_DEVICE void* origin() const {
    return static_cast<std::byte*>(data) + ByteCount(dtype, first_row * pitch + first_column);
  }

  // Storage.
  DType dtype = DType::kFloat32;
  void* data = nullptr;  // For INT4, the packed weight with its scales.
  int64_t stored_rows = 0;
  int64_t stored_columns = 0;
  int64_t pitch = 0;  // Elements from one stored row to the next.
  bool scaled = false;
  void* scales = nullptr;
  QuantSpec quant;  // If scaled. Block sizes are never 0 here.

  // The window, in stored rows and columns.
  int64_t first_row = 0;
  int64_t first_column = 0;
  int64_t batch_step = 0;  // Stored rows from one matrix to the next; 0 repeats one matrix.
  bool transposed = false;

  // The size of each matrix as the view shows it.
  int64_t rows = 0;
  int64_t columns = 0;
};

}  // namespace gemmd
