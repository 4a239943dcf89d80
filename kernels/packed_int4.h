// Where each nibble, scale and zero point of an INT4 weight lies in device memory. This is the only
// description of that layout, and it never reaches the wire or a file, so it may change freely.
//
//   weight = [tile][unit]  [table of records]  [positions]
//   unit   = [half of K: 2][thread: 128][step of 32: 2][channel: 2][byte: 4]  [records]
//   record = [scale: 64]  [zero point: 64]
//
// A tile is 64 channels (rows of the N×K weight) and a unit is 128 of K: one warpgroup's work on four
// 64×32 MMAs. A tile's units are contiguous, so any range of K, scales included, is one bulk copy.
//
// Thread t holds channels 2(t/4) and 2(t/4)+1 where the MMA expects rows t/4 and t/4+8 of a warp's 16. Its
// results are then neighbours in D. Byte j of a word holds k = 4(t%4)+j in its low nibble and k+16 in its
// high one, so two masks give two FP8 operand registers. A 16-bit MMA (WGMMA or mma.sync) wants pairs of k
// eight apart, and finds them in two threads' words with one byte permute. Nibbles are unsigned and plain.
//
// Groups of 32, 64 and 128 keep their records in the unit. Longer ones are not repeated there, but stand in
// a table, [tile][group]. With act-order, columns are sorted by group, and `positions` says where each went.
// Padding has a zero scale.
#pragma once

#include <cstdint>

#include "tensor/portability.h"
#include "tensor/view.h"

namespace gemmd {

struct PackedInt4Layout {
  static constexpr int kTileChannels = 64;
  static constexpr int kUnitK = 128;
  static constexpr int kUnitValueBytes = kTileChannels * kUnitK / 2;

  constexpr explicit PackedInt4Layout(const TensorView& weight)
      : k(weight.stored_columns),
        group_size(weight.quant.block_columns),
        tiles(CeilDiv(weight.stored_rows, kTileChannels)),
        units(CeilDiv(k, kUnitK)),
        scale_bytes(Bits(weight.quant.scale_dtype) / 8),
        record_bytes(kTileChannels * (scale_bytes + (weight.quant.has_zero_points ? 1 : 0))),
        unit_records(group_size == 32 || group_size == 64 || group_size == 128
                         ? kUnitK / static_cast<int>(group_size)
                         : 0),
        unit_bytes(kUnitValueBytes + unit_records * record_bytes),
        has_positions(weight.quant.has_group_index) {}

  // Records for each tile, padding included.
  constexpr int64_t groups() const {
    return unit_records > 0 ? units * unit_records : CeilDiv(k, group_size);
  }

  // A unit and the records that apply to it, wherever those are kept.
  constexpr int UnitWithRecordsBytes() const { return unit_bytes + (unit_records == 0 ? record_bytes : 0); }

  // Offsets are in bytes from the start of the weight. `position` is a column after act-order's sorting.
  constexpr int64_t UnitOffset(int64_t tile, int64_t unit) const {
    return (tile * units + unit) * unit_bytes;
  }

  constexpr int64_t ValueOffset(int64_t channel, int64_t position) const {
    return UnitOffset(channel / kTileChannels, position / kUnitK) +
           OffsetInUnit(static_cast<int>(channel % kTileChannels), static_cast<int>(position % kUnitK));
  }
  static constexpr int OffsetInUnit(int channel, int k) {
    const int thread = channel / 2 * 4 + k % 16 / 4;
    return k / 64 * (kUnitValueBytes / 2) + thread * 16 + k / 32 % 2 * 8 + channel % 2 * 4 + k % 4;
  }
  static constexpr int ValueShift(int64_t position) { return (position & 16) == 0 ? 0 : 4; }

  constexpr int64_t RecordOffset(int64_t tile, int64_t group) const {
    if (unit_records == 0) return UnitOffset(tiles, 0) + (tile * groups() + group) * record_bytes;
    return UnitOffset(tile, group / unit_records) + kUnitValueBytes + group % unit_records * record_bytes;
  }
  constexpr int64_t ScaleOffset(int64_t channel, int64_t group) const {
    return RecordOffset(channel / kTileChannels, group) + channel % kTileChannels * scale_bytes;
  }
  constexpr int64_t ZeroPointOffset(int64_t channel, int64_t group) const {
    return RecordOffset(channel / kTileChannels, group) + int64_t{kTileChannels} * scale_bytes +
           channel % kTileChannels;
  }

  // One int32 for each column.
  constexpr int64_t PositionsOffset() const {
    return unit_records > 0 ? UnitOffset(tiles, 0) : RecordOffset(tiles, 0);
  }
  constexpr int64_t TotalBytes() const {
    return PositionsOffset() + (has_positions ? ByteCount(DType::kInt32, k) : 0);
  }

  int64_t k;
  int64_t group_size;
  int64_t tiles;
  int64_t units;  // In each tile.
  int scale_bytes;
  int record_bytes;
  int unit_records;  // 0 if the records stand in the table.
  int unit_bytes;
  bool has_positions;
};

}  // namespace gemmd
