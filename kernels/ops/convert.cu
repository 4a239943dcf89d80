// Conversion between types and orders, with dequantization.
#include "kernels/ops/for_each.cuh"
#include "kernels/ops/int4_reader.cuh"
#include "kernels/ops/ops.h"
#include "kernels/ops/run_io.cuh"

namespace gemmd {
namespace {

// Walks `from`, which is never transposed, along its stored rows. T is the precision to work in.
template <typename T>
struct Converter {
  template <int kCapacity>
  GEMMD_HOST_DEVICE void operator()(const Run<kCapacity>& run) const {
    T values[kCapacity];
    const int64_t row = from.first_row + run.matrix * from.batch_step + run.row;
    const int64_t column = from.first_column + run.column;
    if (from.dtype == DType::kInt4) {
      ReadInt4(row, column, run.count, values);
    } else {
      LoadRun(elements, run, values);
      if (dequantize) Scale(row, column, run.count, values);
    }
    StoreRun(to, run, values);
  }

  // Both loops look a scale up once for all the neighbours that share it.
  template <int kCapacity>
  GEMMD_HOST_DEVICE void ReadInt4(int64_t row, int64_t column, int count, T (&values)[kCapacity]) const {
    const int64_t group_size = from.quant.block_columns;
    for (int i = 0; i < count;) {
      const int64_t position = int4.Position(column + i);
      const int64_t group = position / group_size;
      const int64_t sharing = from.quant.has_group_index ? 1 : (group + 1) * group_size - position;
      const auto length = static_cast<int>(sharing < count - i ? sharing : count - i);
      const int zero = int4.ZeroPoint(row, group);
      const T scale = dequantize ? int4.Scale(row, group) : 1;
      uint8_t nibbles[kCapacity];
      int4.Nibbles(row, position, length < kCapacity ? length : kCapacity, nibbles);
      for (int j = 0; j < length; ++j) values[i + j] = static_cast<T>(nibbles[j] - zero) * scale;
      i += length;
    }
  }

  GEMMD_HOST_DEVICE void Scale(int64_t row, int64_t column, int count, T* values) const {
    const int64_t width = from.quant.block_columns;
    const int64_t first_block = row / from.quant.block_rows * scale_columns;
    int i = 0;
    for (int64_t block = column / width; i < count; ++block) {
      const T scale = LoadElement<T>(from.quant.scale_dtype, from.scales, first_block + block);
      for (; i < count && column + i < (block + 1) * width; ++i) values[i] *= scale;
    }
  }

  TensorView from;
  Strided to;
  bool dequantize;
  Strided elements = Strided::Of(from);
  Int4Reader int4{from};
  int64_t scale_columns = dequantize ? CeilDiv(from.stored_columns, from.quant.block_columns) : 0;
};

}  // namespace

absl::Status Convert(Stream& stream, int64_t matrices, const TensorView& from, bool dequantize,
                     const TensorView& to) {
  if (from.transposed) return Convert(stream, matrices, from.Transposed(), dequantize, to.Transposed());
  const Extent extent{matrices, from.rows, from.columns};
  dequantize = dequantize && from.scaled;
  if (NeedsDouble(from.dtype) || NeedsDouble(to.dtype)) {
    return ForEachRun(stream, extent, Converter<double>{from, Strided::Of(to), dequantize});
  }
  return ForEachRun(stream, extent, Converter<float>{from, Strided::Of(to), dequantize});
}

}  // namespace gemmd
