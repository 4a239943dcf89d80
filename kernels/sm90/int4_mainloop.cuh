// A warpgroup's walk along K, for INT4 weights. A step is kSlices slices of 32. For the face that main loops
// share, see Walk.
#pragma once

#include "kernels/mma/int4_operand.cuh"
#include "kernels/sm90/int4_source.cuh"
#include "kernels/sm90/stage_ring.cuh"

namespace gemmd::sm90 {

// The MMA sees exact integers, and each group's scale is applied to its FP32 sums. That is also the promotion
// that FP8 needs: its MMA's accumulator keeps only about 14 bits.
//
// A step has kGroups groups. With 256 rows, there are no registers for a second set of sums, so each group
// goes over the rows in two parts, with the same converted weights.
template <typename Element, int kGroups, bool kPlain>
class ExactMainloop {
 public:
  using Source = Int4Source<false>;
  static constexpr int kStepBoxes = sizeof(Element);
  static constexpr int kMostRows = 256;
  static constexpr float kSumScale = ExactConverter<Element, false>::kSumScale;

  __device__ ExactMainloop(const Source& source, const std::byte* slot, const std::byte* activations)
      : slot_(slot, source.records_bytes(), source.format()), activations_(DescribeBox(activations)) {}

  __device__ void Prepare(int /*tile*/) {}

  template <int kRows>
  __device__ Sums<kRows> Accumulate(StageRing& ring, const Walk& walk) const {
    Sums<kRows> totals{};
    Loaded loaded{};
#pragma unroll 1
    for (int step = 0; step < walk.steps; ++step) {
      if (!loaded.next_step) {
        ring.WaitUntilFilled();
        LoadGroup(0, ring, loaded);
      }
#pragma unroll
      for (int group = 0; group < kGroups; ++group) AddGroup(group, ring, loaded, totals);
    }
    return totals;
  }

 private:
  static constexpr int kSliceMmas = sizeof(Element);
  static constexpr int kGroupSlices = kUnitSlices / kGroups;
  static constexpr int kGroupMmas = kGroupSlices * kSliceMmas;

  // The start of the next group, which is loaded while this one's MMAs run.
  struct Loaded {
    uint4 nibbles;
    uint32_t zero_points;
    bool next_step;
  };

  __device__ void LoadGroup(int group, const StageRing& stage, Loaded& loaded) const {
    const int slice = group * kGroupSlices;
    if (slice % 2 == 0) loaded.nibbles = slot_.Nibbles(stage.offset(), slice / 2);
    loaded.zero_points = slot_.ZeroPoints(stage.offset() + group * slot_.record_bytes());
  }

  template <int kRows>
  __device__ void AddGroup(int group, StageRing& ring, Loaded& loaded, Sums<kRows>& totals) const {
    constexpr int kPartRows = std::min(kRows, 128);
    const ExactConverter<Element, (kRows > kPartRows)> converter{loaded.zero_points};
    WeightFragment weights[kGroupMmas];
#pragma unroll
    for (int i = 0; i < kGroupMmas; ++i) {
      if (i == 2 * kSliceMmas) loaded.nibbles = slot_.Nibbles(ring.offset(), 1);
      weights[i] = converter.Convert(loaded.nibbles, group * kGroupSlices + i / kSliceMmas, i % kSliceMmas);
    }
    float2 scales;
#pragma unroll
    for (int row = 0; row < kRows; row += kPartRows) {
      Sums<kPartRows> sums;
      sums.Fence();
      const uint32_t offset = ring.offset() + row * kSwizzleBytes + MmaOffset<kRows>(group * kGroupMmas);
      StartMmas<Element, kRows>(weights, AdvanceDescriptor(activations_, offset), false, sums);
      if (row == 0) scales = slot_.Scales(ring.offset() + group * slot_.record_bytes());
      if (row + kPartRows < kRows) {
        cute::warpgroup_wait<0>();
      } else {
        FinishGroup(group, ring, loaded);
      }
      totals.AddScaled(row, sums, scales);
    }
  }

  // Hides the next loads behind the MMAs, unless waiting for them would delay this stage's release.
  __device__ void FinishGroup(int group, StageRing& ring, Loaded& loaded) const {
    if (group + 1 < kGroups) {
      LoadGroup(group + 1, ring, loaded);
      cute::warpgroup_wait<0>();
      return;
    }
    StageRing next = ring;
    next.Advance();
    loaded.next_step = next.IsFilled();
    if (loaded.next_step) LoadGroup(0, next, loaded);
    cute::warpgroup_wait<0>();
    ring.Release();
    ring = next;
  }

  SlotReader<Element, kPlain> slot_;
  uint64_t activations_;
};

// The scales are folded into the MMA's operand, so the sums stay in its accumulators from start to end. Each
// half of a step is converted while the MMAs of the half before it run.
template <typename Element, int kSlices, bool kPlain>
class FoldingMainloop {
 public:
  using Source = Int4Source<(kSlices < kUnitSlices)>;
  static constexpr int kStepBoxes = kSlices * sizeof(Element) / kUnitSlices;
  static constexpr int kMostRows = 256;
  static constexpr float kSumScale = 1;

  __device__ FoldingMainloop(const Source& source, const std::byte* slot, const std::byte* activations)
      : source_(source),
        slot_(slot, source.records_bytes(), source.format()),
        activations_(DescribeBox(activations)) {}

  __device__ void Prepare(int tile) { peaks_ = source_.Peaks(tile); }

  template <int kRows>
  __device__ Sums<kRows> Accumulate(StageRing& ring, const Walk& walk) const {
    Sums<kRows> totals{};
    totals.Fence();
    Converter converter(ScaleNorms<Element>(peaks_));
    StageRing behind = ring;
#pragma unroll 1
    for (int step = 0; step < walk.steps; ++step, ring.Advance()) {
      ring.WaitUntilFilled();
      uint4 nibbles;
      uint32_t record = ring.offset();
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        WeightFragment weights[kHalfMmas];
#pragma unroll
        for (int i = 0; i < kHalfMmas; ++i) {
          const int mma = half * kHalfMmas + i;
          if (mma % (2 * kSliceMmas) == 0) nibbles = slot_.Nibbles(ring.offset(), mma / (2 * kSliceMmas));
          if (mma % kSliceMmas == 0 && slot_.StartsGroup(mma / kSliceMmas)) {
            converter.SetGroup(slot_.Scales(record), slot_.ZeroPoints(record));
            record += slot_.record_bytes();
          }
          weights[i] = converter.Convert(nibbles, mma / kSliceMmas, mma % kSliceMmas);
        }
        const uint32_t offset = ring.offset() + MmaOffset<kRows>(half * kHalfMmas);
        StartMmas<Element, kRows>(weights, AdvanceDescriptor(activations_, offset), true, totals);
        cute::warpgroup_wait<1>();
        if (half == 0 && step > 0) behind.Release();
      }
      behind = ring;
    }
    cute::warpgroup_wait<0>();
    totals.Fence();
    if (walk.steps > 0) behind.Release();
    totals.Scale(ScaleNorms<Element>(peaks_));
    return totals;
  }

 private:
  using Converter =
      std::conditional_t<sizeof(Element) == 1, Fp8FoldingConverter, FoldingConverter<Element, !kPlain>>;
  static constexpr int kSliceMmas = sizeof(Element);
  static constexpr int kHalfMmas = kSlices * kSliceMmas / 2;

  const Source& source_;
  SlotReader<Element, kPlain> slot_;
  uint64_t activations_;
  uint32_t peaks_;
};

// An index into a table of exact loops: plain, and then 1, 2 or 4 groups in a unit.
inline int ExactIndex(const Problem& problem) {
  return IsPlain(problem) ? 0 : 1 + PackedInt4Layout(problem.b).unit_records / 2;
}

}  // namespace gemmd::sm90
