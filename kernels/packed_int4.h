// Where each nibble, scale and zero point of an INT4 weight lies in device memory. This is the only
// description of that layout, and it never reaches the wire or a file, so it may change freely.
//
//   weight = [tile][unit]  [table of records]  [peaks]  [positions]
//   unit   = [records]  [half of K: 2][thread: 128][slice of 32: 2][channel: 2][byte: 4]
//   record = [scale: 64]  [zero point: 64]
//
// A tile is 64 channels (rows of the N×K weight) and a unit is 128 of K: one warpgroup's work on four
// 64×32 MMAs. A tile's units are contiguous, so any range of K, scales included, is one bulk copy. A last
// unit that needs only its first half ends there. Kernels still read it whole, and multiply the rest by
// zeros.
//
// An MMA gives thread t channels t/4 and t/4+8 of a warp's 16, so those two sit side by side, here and in the
// records and peaks. Byte j of a word holds k = 4(t%4)+j in its low nibble and k+16 in its
// high one, so two masks give two FP8 operand registers. A 16-bit MMA (WGMMA or mma.sync) wants pairs of k
// eight apart, and finds them in two threads' words with one byte permute. Nibbles are unsigned and plain.
//
// Groups of 32, 64 and 128 keep their records in the unit. Longer ones are not repeated there, but stand in
// a table, [tile][group]. Padding has a zero scale. A channel's peak is its largest scale's magnitude, in
// BF16. With act-order, columns are sorted by group, and `positions` says where each went.
#pragma once

#include <cstdint>

#include "tensor/portability.h"
#include "tensor/view.h"

namespace gemmd {

struct PackedInt4Layout {
  static constexpr int kTileChannels = 64;
  static constexpr int kUnitK = 128;
  static constexpr int kUnitValueBytes = kTileChannels * kUnitK / 2;
  static constexpr int kHalfValueBytes = kUnitValueBytes / 2;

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
        tile_bytes(units * unit_bytes - (2 * units - CeilDiv(k, kUnitK / 2)) * kHalfValueBytes),
        has_positions(weight.quant.has_group_index) {}

  // Records for each tile, padding included.
  constexpr int64_t groups() const {
    return unit_records > 0 ? units * unit_records : CeilDiv(k, group_size);
  }

  // A unit and the records that apply to it, wherever those are kept.
  constexpr int UnitWithRecordsBytes() const { return unit_bytes + (unit_records == 0 ? record_bytes : 0); }

  // Offsets are in bytes from the start of the weight. `position` is a column after act-order's sorting.
  constexpr int64_t UnitOffset(int64_t tile, int64_t unit) const {
    return tile * tile_bytes + unit * unit_bytes;
  }

  constexpr int64_t ValueOffset(int64_t channel, int64_t position) const {
    return UnitOffset(channel / kTileChannels, position / kUnitK) + unit_records * record_bytes +
           OffsetInUnit(Seat(channel), static_cast<int>(position % kUnitK));
  }
  // A channel's place in its tile.
  static constexpr int Seat(int64_t channel) {
    return static_cast<int>(channel % kTileChannels / 16 * 16 + channel % 8 * 2 + channel / 8 % 2);
  }
  static constexpr int OffsetInUnit(int seat, int k) {
    const int thread = seat / 2 * 4 + k % 16 / 4;
    return k / 64 * kHalfValueBytes + thread * 16 + k / 32 % 2 * 8 + seat % 2 * 4 + k % 4;
  }
  static constexpr int ValueShift(int64_t position) { return (position & 16) == 0 ? 0 : 4; }

  constexpr int64_t TableOffset() const { return tiles == 0 ? 0 : UnitOffset(tiles - 1, units); }
  constexpr int64_t RecordOffset(int64_t tile, int64_t group) const {
    if (unit_records == 0) return TableOffset() + (tile * groups() + group) * record_bytes;
    return UnitOffset(tile, group / unit_records) + group % unit_records * record_bytes;
  }
  constexpr int64_t ScaleOffset(int64_t channel, int64_t group) const {
    return RecordOffset(channel / kTileChannels, group) + int64_t{Seat(channel)} * scale_bytes;
  }
  constexpr int64_t ZeroPointOffset(int64_t channel, int64_t group) const {
    return RecordOffset(channel / kTileChannels, group) + int64_t{kTileChannels} * scale_bytes +
           Seat(channel);
  }

  constexpr int64_t PeaksOffset() const { return unit_records > 0 ? TableOffset() : RecordOffset(tiles, 0); }
  constexpr int64_t PeakOffset(int64_t channel) const {
    return PeaksOffset() + ByteCount(DType::kBFloat16, channel - channel % kTileChannels + Seat(channel));
  }
  // One int32 for each column.
  constexpr int64_t PositionsOffset() const {
    return PeaksOffset() + ByteCount(DType::kBFloat16, tiles * kTileChannels);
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
  int64_t tile_bytes;
  bool has_positions;
};

}  // namespace gemmd
