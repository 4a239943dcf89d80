// Packed INT4 weights, and a warp's walk along K with them. See dense_weights.cuh for the face.
#pragma once

#include <algorithm>

#include "kernels/mma/int4_operand.cuh"
#include "kernels/mma/int4_slot.cuh"
#include "kernels/packed_int4.h"
#include "kernels/sm80/stage_ring.cuh"

namespace gemmd::sm80 {

struct Int4Source {
  explicit Int4Source(const TensorView& weight)
      : data(static_cast<const std::byte*>(weight.data)),
        layout(weight),
        format(weight),
        group_units(static_cast<int>(std::min(CeilDiv(layout.group_size, kUnitK), layout.units))) {}

  const std::byte* data;
  PackedInt4Layout layout;
  RecordFormat format;
  int group_units;  // How many units have the same records.
};

// A step is one unit of each of the block's packed tiles, and a warp has one strip of each. In shared memory
// a unit's slot starts with its records, even if the weight keeps them in its table.
template <typename Element, typename Tiling>
class Int4Weights {
  using Layout = PackedInt4Layout;
  static_assert(Tiling::kStepK == Layout::kUnitK && Tiling::kStripStride == Layout::kTileChannels);

  // Room for the most records: one for each slice, with FP32 scales and zero points.
  static constexpr int kRecordsBytes = kUnitSlices * Layout::kTileChannels * (sizeof(float) + 1);
  static constexpr int kSlotBytes = kRecordsBytes + Layout::kUnitValueBytes;

 public:
  using Source = Int4Source;
  using Ring = StageRing<Tiling, Int4Weights>;
  static constexpr int kBytes = Tiling::kStrips * kSlotBytes;

  __device__ Int4Weights(const Source& source, int /*n*/, const Work& work)
      : source_(source), unit_(work.first_k / kUnitK), end_unit_((work.end_k + kUnitK - 1) / kUnitK) {
    const Layout& layout = source.layout;
    const bool in_table = layout.unit_records == 0;
    const int first_group = in_table ? unit_ / source.group_units : unit_ * layout.unit_records;
    group_end_ = (unit_ / source.group_units + 1) * source.group_units;
    const std::byte* own = source.data + threadIdx.x * kChunkBytes;
#pragma unroll
    for (int strip = 0; strip < Tiling::kStrips; ++strip) {
      // Past the last tile it repeats that one, for sums that are never stored.
      const int tile =
          min(work.first_channel / Layout::kTileChannels + strip, static_cast<int>(layout.tiles) - 1);
      records_[strip] = own + layout.RecordOffset(tile, first_group);
      values_[strip] = own + layout.UnitOffset(tile, unit_ + 1) - Layout::kUnitValueBytes;
    }
  }

  __device__ void CopyNext(uint32_t slots) {
    constexpr int kPassBytes = Tiling::kThreads * kChunkBytes;
    static_assert(kRecordsBytes <= kPassBytes && Layout::kUnitValueBytes % kPassBytes == 0);
    const Layout& layout = source_.layout;
    const int own = threadIdx.x * kChunkBytes;
    const bool inside = unit_++ < end_unit_;
    const bool ends_group = unit_ == group_end_;
    if (ends_group) group_end_ += source_.group_units;
    const int records_step = !ends_group               ? 0
                             : layout.unit_records > 0 ? layout.unit_bytes
                                                       : layout.record_bytes;
#pragma unroll
    for (int strip = 0; strip < Tiling::kStrips; ++strip) {
      const uint32_t slot = slots + strip * kSlotBytes + own;
      if (own < layout.UnitWithRecordsBytes() - Layout::kUnitValueBytes)
        CopyChunk(slot, records_[strip], inside);
#pragma unroll
      for (int offset = 0; offset < Layout::kUnitValueBytes; offset += kPassBytes) {
        CopyChunk(slot + kRecordsBytes + offset, values_[strip] + offset, inside);
      }
      records_[strip] += records_step;
      values_[strip] += layout.unit_bytes;
    }
  }

  __device__ void Accumulate(Ring& ring, int steps, Tiling::WarpSums& sums) const {
    if (source_.format.group_slices == 1) {
      AccumulateGroups<1>(ring, steps, sums);
    } else if (source_.format.group_slices == 2) {
      AccumulateGroups<2>(ring, steps, sums);
    } else {
      AccumulateGroups<4>(ring, steps, sums);
    }
  }

 private:
  using Reader = SlotReader<Element, false>;
  static constexpr int kSliceMmas = kSliceK / kMmaK;

  template <int kGroupSlices>
  __device__ void AccumulateGroups(Ring& ring, int steps, Tiling::WarpSums& sums) const {
    extern __shared__ std::byte shared_memory[];
    const Reader reader(shared_memory, kRecordsBytes, source_.format);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      ring.Advance();
      ring.Refill();
      const uint32_t slots = ring.weights() - SharedAddress(shared_memory);
      uint4 nibbles[Tiling::kStrips];
#pragma unroll
      for (int group = 0; group < kUnitSlices / kGroupSlices; ++group) {
        AddGroup<kGroupSlices>(ring, reader, slots, group, nibbles, sums);
      }
    }
  }

  // The MMAs see exact integers, and the group's scales are applied to their FP32 sums. `nibbles` holds two
  // slices, so it may serve the next group too.
  template <int kGroupSlices>
  __device__ static void AddGroup(const Ring& ring, const Reader& reader, uint32_t slots, int group,
                                  uint4 (&nibbles)[Tiling::kStrips], Tiling::WarpSums& sums) {
    const uint32_t records = slots + group * reader.record_bytes();
    ExactConverter<Element, false> converters[Tiling::kStrips];
    float2 scales[Tiling::kStrips];
#pragma unroll
    for (int strip = 0; strip < Tiling::kStrips; ++strip) {
      converters[strip] = {reader.ZeroPoints(records + strip * kSlotBytes)};
      scales[strip] = reader.Scales(records + strip * kSlotBytes);
    }
    typename Tiling::WarpSums parts = {};
#pragma unroll
    for (int i = 0; i < kGroupSlices * kSliceMmas; ++i) {
      const int mma = group * kGroupSlices * kSliceMmas + i;
      const int slice = mma / kSliceMmas;
      const auto activations = ring.LoadActivations(mma);
#pragma unroll
      for (int strip = 0; strip < Tiling::kStrips; ++strip) {
        if (mma % (2 * kSliceMmas) == 0)
          nibbles[strip] = reader.Nibbles(slots + strip * kSlotBytes, slice / 2);
        activations.template MultiplyInto<Element>(
            converters[strip].Convert(nibbles[strip], slice, mma % kSliceMmas), parts[strip]);
      }
    }
#pragma unroll
    for (int strip = 0; strip < Tiling::kStrips; ++strip)
      sums[strip].AddScaled(0, parts[strip], scales[strip]);
  }

  const Source& source_;
  const std::byte* records_[Tiling::kStrips];  // This thread's chunks of the next unit.
  const std::byte* values_[Tiling::kStrips];
  int unit_;
  int end_unit_;
  int group_end_;  // The next unit with other records.
};

}  // namespace gemmd::sm80
