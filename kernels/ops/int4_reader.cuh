// Reads a packed INT4 weight by canonical coordinates, one element at a time.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/packed_int4.h"
#include "tensor/quantize.h"

namespace gemmd {

class Int4Reader {
 public:
  explicit Int4Reader(const TensorView& weight)
      : layout_(weight), quant_(weight.quant), data_(static_cast<const uint8_t*>(weight.data)) {}

  GEMMD_HOST_DEVICE const PackedInt4Layout& layout() const { return layout_; }

  GEMMD_HOST_DEVICE int64_t Position(int64_t column) const {
    if (!layout_.has_positions) return column;
    return reinterpret_cast<const int32_t*>(data_ + layout_.PositionsOffset())[column];
  }

  GEMMD_HOST_DEVICE int Nibble(int64_t channel, int64_t position) const {
    return data_[layout_.ValueOffset(channel, position)] >> PackedInt4Layout::ValueShift(position) & 15;
  }

  // `count` nibbles from `position` on. Whole steps of 32 lie at constant offsets, which a CPU can vectorize.
  GEMMD_HOST_DEVICE void Nibbles(int64_t channel, int64_t position, int count, uint8_t* nibbles) const {
    constexpr int kStep = 32;
    int i = 0;
    for (; position % kStep == 0 && i + kStep <= count; i += kStep) {
      const uint8_t* step = data_ + layout_.ValueOffset(channel, position + i);
      uint8_t bytes[kStep / 2];
      for (int k = 0; k < kStep / 2; k += 4)
        memcpy(bytes + k, step + PackedInt4Layout::OffsetInUnit(0, k), 4);
      for (int k = 0; k < kStep / 2; ++k) {
        nibbles[i + k] = bytes[k] & 15;
        nibbles[i + k + kStep / 2] = bytes[k] >> 4;
      }
    }
    for (; i < count; ++i) nibbles[i] = static_cast<uint8_t>(Nibble(channel, position + i));
  }

  GEMMD_HOST_DEVICE int ZeroPoint(int64_t channel, int64_t group) const {
    return quant_.has_zero_points ? data_[layout_.ZeroPointOffset(channel, group)] : kInt4DefaultZero;
  }

  GEMMD_HOST_DEVICE const uint8_t* ScaleBytes(int64_t channel, int64_t group) const {
    return data_ + layout_.ScaleOffset(channel, group);
  }

  GEMMD_HOST_DEVICE float Scale(int64_t channel, int64_t group) const {
    return LoadElement<float>(quant_.scale_dtype, ScaleBytes(channel, group), 0);
  }

 private:
  PackedInt4Layout layout_;
  QuantSpec quant_;
  const uint8_t* data_;
};

}  // namespace gemmd
