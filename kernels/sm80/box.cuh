// A rectangle of a 16-bit matrix, on its way from global memory through shared memory to registers.
#pragma once

#include <algorithm>

#include "kernels/sm80/ptx.cuh"
#include "tensor/view.h"

namespace gemmd::sm80 {

constexpr int kElementBytes = 2;
constexpr int kChunkElements = kChunkBytes / kElementBytes;

// A matrix as it is stored. Its rows are whole, aligned chunks.
struct Matrix {
  explicit Matrix(const TensorView& view)
      : data(static_cast<const std::byte*>(view.origin())), pitch_bytes(view.pitch * kElementBytes) {}

  const std::byte* data;
  int64_t pitch_bytes;
};

// A box in shared memory is row-major, with the chunks of each row permuted so that the eight rows of an
// ldmatrix fall in different banks. The pattern repeats every eight rows.
template <int kBoxRows, int kBoxColumns>
struct Box {
  static constexpr int kRows = kBoxRows;
  static constexpr int kColumns = kBoxColumns;
  static constexpr int kRowBytes = kColumns * kElementBytes;
  static constexpr int kRowChunks = kRowBytes / kChunkBytes;
  static constexpr int kBytes = kRows * kRowBytes;

  __device__ static uint32_t Offset(uint32_t row, uint32_t column) {
    constexpr int kPatterns = std::min(kRowChunks, 8);
    return row * kRowBytes + (column / kChunkElements ^ row % 8 / (8 / kPatterns)) * kChunkBytes;
  }
};

// A block's threads copy one box after another, going across the matrix or, with kDown, down it.
template <typename Box, int kThreads, bool kDown>
class BoxCopier {
 public:
  // Starts at (`row`, `column`). Zeros stand for whatever lies from `end_row` or `end_column` on.
  __device__ BoxCopier(const Matrix& matrix, int row, int column, int end_row, int end_column)
      : pitch_bytes_(matrix.pitch_bytes) {
    const int own_row = threadIdx.x / Box::kRowChunks;
    const int own_column = threadIdx.x % Box::kRowChunks * kChunkElements;
    global_ = matrix.data + (row + own_row) * pitch_bytes_ + int64_t{column + own_column} * kElementBytes;
    offset_ = Box::Offset(own_row, own_column);
    rows_left_ = end_row - row - own_row;
    columns_left_ = end_column - column - own_column;
  }

  __device__ void CopyNext(uint32_t box) {
    const int rows = columns_left_ > 0 ? rows_left_ : 0;
#pragma unroll
    for (int row = 0; row < Box::kRows; row += kPassRows) {
      CopyChunk(box + offset_ + row * Box::kRowBytes, global_ + row * pitch_bytes_, row < rows);
    }
    if constexpr (kDown) {
      global_ += Box::kRows * pitch_bytes_;
      rows_left_ -= Box::kRows;
    } else {
      global_ += Box::kRowBytes;
      columns_left_ -= Box::kColumns;
    }
  }

 private:
  static constexpr int kPassRows = kThreads / Box::kRowChunks;
  static_assert(kPassRows % 8 == 0 && Box::kRows % kPassRows == 0);

  int64_t pitch_bytes_;
  const std::byte* global_;
  uint32_t offset_;
  int rows_left_;
  int columns_left_;
};

// The order in which the four 8×8 quarters of a square reach the registers.
enum class Quarters : uint8_t { kDownFirst, kAcrossFirst, kAcrossFirstTransposed };

// A warp reads 16×16 squares of a box, at constant distances from its first.
template <typename Box, Quarters kQuarters>
class BoxReader {
 public:
  __device__ BoxReader(int row, int column) {
    const int quarter = LaneIndex() / 8;
    const int down = kQuarters == Quarters::kDownFirst ? quarter % 2 : quarter / 2;
    const int across = kQuarters == Quarters::kDownFirst ? quarter / 2 : quarter % 2;
    offset_ = Box::Offset(row + down * 8 + LaneIndex() % 8, column + across * 8);
  }

  // `columns` must share no bit with the first square's column, so that XOR adds it under the permutation.
  __device__ uint4 Load(uint32_t box, int rows, int columns) const {
    return LoadMatrices<kQuarters == Quarters::kAcrossFirstTransposed>(
        box + (offset_ ^ columns * kElementBytes) + rows * Box::kRowBytes);
  }

 private:
  uint32_t offset_;
};

}  // namespace gemmd::sm80
