#include "tensor/files/gather.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/status/status_macros.h"

namespace gemmd {
namespace {

constexpr int64_t kTile = 64;

// Transposes a square whose side is one 16-byte vector. Each round interleaves the first half of the vectors
// with the second, which rotates the bits of every element's index by one.
template <typename Element, size_t... kLane>
void TransposeSquare(const char* from, int64_t column_stride, Element* to, std::index_sequence<kLane...>) {
  using Vector [[gnu::vector_size(16)]] = Element;
  constexpr size_t kSide = sizeof...(kLane);
  constexpr size_t kHalf = kSide / 2;
  Vector lines[kSide];
  (std::memcpy(&lines[kLane], from + kLane * column_stride, sizeof(Vector)), ...);
#pragma GCC unroll 4
  for (size_t round = 1; round < kSide; round *= 2) {
    Vector mixed[kSide];
#pragma GCC unroll 8
    for (size_t i = 0; i < kHalf; ++i) {
      mixed[2 * i] = __builtin_shufflevector(lines[i], lines[i + kHalf], (kLane / 2 + kLane % 2 * kSide)...);
      mixed[2 * i + 1] =
          __builtin_shufflevector(lines[i], lines[i + kHalf], (kHalf + kLane / 2 + kLane % 2 * kSide)...);
    }
    ((lines[kLane] = mixed[kLane]), ...);
  }
  (std::memcpy(to + kLane * kTile, &lines[kLane], sizeof(Vector)), ...);
}

template <typename Element>
void FillTile(const char* from, int64_t row_stride, int64_t column_stride, int64_t height, int64_t width,
              Element* tile) {
  constexpr int64_t kSide = 16 / sizeof(Element);
  int64_t column = 0;
  if (row_stride == sizeof(Element) && height % kSide == 0) {
    for (; column + kSide <= width; column += kSide) {
      for (int64_t row = 0; row < height; row += kSide) {
        TransposeSquare(from + row * row_stride + column * column_stride, column_stride,
                        tile + row * kTile + column, std::make_index_sequence<kSide>());
      }
    }
  }
  for (; column < width; ++column) {
    for (int64_t row = 0; row < height; ++row)
      std::memcpy(tile + row * kTile + column, from + row * row_stride + column * column_stride,
                  sizeof(Element));
  }
}

// Goes through a tile that fits the first-level cache, so that a transposition touches each cache line of
// either side once, even at power-of-two strides, where the lines of a column would evict each other.
template <typename Element>
void CopyMatrix(const char* from, int64_t row_stride, int64_t column_stride, int64_t rows, int64_t columns,
                char* to, int64_t to_row_stride) {
  std::array<Element, kTile * kTile> tile;
  for (int64_t top = 0; top < rows; top += kTile) {
    for (int64_t left = 0; left < columns; left += kTile) {
      const int64_t height = std::min(kTile, rows - top);
      const int64_t width = std::min(kTile, columns - left);
      FillTile(from + top * row_stride + left * column_stride, row_stride, column_stride, height, width,
               tile.data());
      for (int64_t row = 0; row < height; ++row)
        std::memcpy(to + (top + row) * to_row_stride + left * sizeof(Element), &tile[row * kTile],
                    width * sizeof(Element));
    }
  }
}

void CopyMapped(const StridedBlock& block, const char* from, char* to, const Shape& to_strides, size_t axis) {
  if (axis + 2 == block.shape.size()) {
    constexpr std::array kByWidth = {CopyMatrix<uint8_t>, CopyMatrix<uint16_t>, CopyMatrix<uint32_t>,
                                     CopyMatrix<uint64_t>};
    kByWidth[std::countr_zero(static_cast<uint64_t>(block.element_bytes))](
        from, block.strides[axis], block.strides[axis + 1], block.shape[axis], block.shape[axis + 1], to,
        to_strides[axis]);
    return;
  }
  for (int64_t i = 0; i < block.shape[axis]; ++i)
    CopyMapped(block, from + i * block.strides[axis], to + i * to_strides[axis], to_strides, axis + 1);
}

// Halves the block along the axis that reaches furthest, until it lies within kMappedBytes of the file.
absl::Status MapAndCopy(const FileSpan& file, StridedBlock block, char* to, const Shape& to_strides) {
  const auto reach = [&](size_t axis) { return (block.shape[axis] - 1) * block.strides[axis]; };
  size_t longest = 0;
  int64_t spanned_bytes = block.element_bytes;
  int64_t used_bytes = block.element_bytes;
  for (size_t axis = 0; axis < block.shape.size(); ++axis) {
    if (reach(axis) > reach(longest)) longest = axis;
    spanned_bytes += reach(axis);
    used_bytes *= block.shape[axis];
  }
  if (spanned_bytes <= kMappedBytes) {
    const auto access =
        used_bytes * 8 < spanned_bytes ? FileSpan::Access::kFewPages : FileSpan::Access::kMostPages;
    ABSL_ASSIGN_OR_RETURN(absl::Cord mapped, file.Subspan(block.offset, spanned_bytes).Map(access));
    CopyMapped(block, &mapped.Flatten().front(), to, to_strides, 0);
    return absl::OkStatus();
  }
  const int64_t half = block.shape[longest] / 2;
  StridedBlock rest = block;
  block.shape[longest] = half;
  rest.shape[longest] -= half;
  rest.offset += half * rest.strides[longest];
  ABSL_RETURN_IF_ERROR(MapAndCopy(file, std::move(block), to, to_strides));
  return MapAndCopy(file, std::move(rest), to + half * to_strides[longest], to_strides);
}

}  // namespace

Shape PackedStrides(const Shape& shape, int64_t element_bytes, bool column_major) {
  Shape strides(shape.size());
  int64_t stride = element_bytes;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = column_major ? i : shape.size() - 1 - i;
    strides[axis] = std::exchange(stride, stride * shape[axis]);
  }
  return strides;
}

absl::Status Gather(const FileSpan& file, StridedBlock block, char* to) {
  while (block.shape.size() < 2) {
    block.shape.insert(block.shape.begin(), 1);
    block.strides.insert(block.strides.begin(), 0);
  }
  const Shape to_strides = PackedStrides(block.shape, block.element_bytes);
  return MapAndCopy(file, std::move(block), to, to_strides);
}

}  // namespace gemmd
