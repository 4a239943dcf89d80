// A warpgroup's walk along K.
#pragma once

#include "kernels/sm90/int4_operand.cuh"
#include "kernels/sm90/stage_ring.cuh"

namespace gemmd::sm90 {

// Where a warpgroup finds its unit of weights, and that unit's activations, in the ring's first stage.
struct StageSlots {
  UnitAddresses weights;
  uint64_t activations;  // A descriptor.
};

// Starts sums = weights·activations over one of a unit's groups.
template <int kUnitGroups, typename Element, int kRows>
__device__ inline void StartGroup(int group, const UnitNibbles<Element>& nibbles, uint32_t zero_points,
                                  uint64_t activations, Sums<kRows>& sums) {
  constexpr int kGroupMmas = kUnitSteps * UnitNibbles<Element>::kStepMmas / kUnitGroups;
  constexpr int kTogether = kGroupMmas < 4 ? kGroupMmas : 4;
#pragma unroll
  for (int first = group * kGroupMmas; first < (group + 1) * kGroupMmas; first += kTogether) {
    WeightFragment weights[kTogether];
#pragma unroll
    for (int i = 0; i < kTogether; ++i) weights[i] = nibbles.Fragment(first + i, zero_points);
    if (first == group * kGroupMmas) sums.Fence();
    StartMmas<Element>(weights, activations, first, first > group * kGroupMmas, sums);
  }
}

// Sums `units` units, one from each stage. The MMA sees exact integers, and each group's scale is applied to
// its FP32 sums. That is also the promotion that FP8 needs: its MMA's accumulator keeps only about 14 bits.
template <typename Element, int kRows, int kUnitGroups>
__device__ inline Sums<kRows> Accumulate(int units, StageRing& ring, const StageSlots& slots,
                                         const RecordFormat& format) {
  Sums<kRows> totals{};
  UnitNibbles<Element> nibbles;
  uint32_t zero_points = 0;
  const auto load_unit = [&](const StageRing& at) {
    nibbles.Load(slots.weights, at.offset(), 0);
    zero_points = LoadZeroPoints(slots.weights, at.offset(), format);
  };

  bool loaded = false;
#pragma unroll 1
  for (int unit = 0; unit < units; ++unit) {
    if (!loaded) {
      ring.WaitUntilFilled();
      load_unit(ring);
    }
    nibbles.Load(slots.weights, ring.offset(), 1);  // No sooner, to spare registers.
#pragma unroll
    for (int group = 0; group < kUnitGroups; ++group) {
      const bool last = group + 1 == kUnitGroups;
      Sums<kRows> sums;
      StartGroup<kUnitGroups>(group, nibbles, zero_points,
                              AdvanceDescriptor(slots.activations, ring.offset()), sums);
      const float2 scales = LoadScales(slots.weights, ring.offset() + group * format.bytes, format);
      // The next loads hide behind the MMAs, unless waiting for them would delay this stage's release.
      StageRing next = ring;
      if (last) {
        next.Advance();
        loaded = next.IsFilled();
        if (loaded) load_unit(next);
      } else {
        zero_points = LoadZeroPoints(slots.weights, ring.offset() + (group + 1) * format.bytes, format);
      }
      cute::warpgroup_wait<0>();
      sums.Fence();
      if (last) ring.Release();
      ring = next;
#pragma unroll
      for (int i = 0; i < Sums<kRows>::kCount; ++i) {
        totals.values[i] = fmaf(sums.values[i], i % 4 < 2 ? scales.x : scales.y, totals.values[i]);
      }
    }
  }
  return totals;
}

}  // namespace gemmd::sm90
