// Reads a packed INT4 weight by canonical coordinates, one element at a time.
#pragma once

#include <cstdint>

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
