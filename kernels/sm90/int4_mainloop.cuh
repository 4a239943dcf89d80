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

// The MMA sees exact integers, and each group's scale is applied to its FP32 sums. That is also the promotion
// that FP8 needs: its MMA's accumulator keeps only about 14 bits.
//
// A pass converts some of a unit's K, multiplies it and scales the sums. With many rows, there are no
// registers for a second set of sums, so a pass goes over the rows in parts, with the same converted weights.
template <typename Element, int kRows, int kUnitGroups>
class Int4Mainloop {
 public:
  __device__ Int4Mainloop(StageRing& ring, const StageSlots& slots, const RecordFormat& format)
      : ring_(ring), slots_(slots), format_(format) {}

  // Sums `units` units, one from each stage.
  __device__ Sums<kRows> Accumulate(int units) {
    Sums<kRows> totals{};
    loaded_ = false;
#pragma unroll 1
    for (int unit = 0; unit < units; ++unit) {
      if (!loaded_) {
        ring_.WaitUntilFilled();
        LoadStartOfUnit(ring_);
      }
      if (kPasses == 1) LoadSecondHalf();
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) RunPass(pass, totals);
    }
    return totals;
  }

 private:
  static constexpr int kPartRows = kRows * sizeof(Element) <= 128 ? kRows : 64;
  static constexpr int kParts = kRows / kPartRows;
  static constexpr int kUnitMmas = kUnitSteps * UnitNibbles<Element>::kStepMmas;
  static constexpr int kTogether = kUnitMmas / kUnitGroups < 4 ? kUnitMmas / kUnitGroups : 4;
  static constexpr int kPasses = kParts > 1 ? kUnitMmas / kTogether : kUnitGroups;
  static constexpr int kPassBatches = kUnitMmas / kPasses / kTogether;

  __device__ uint32_t RecordOffset(int pass) const {
    return ring_.offset() + pass * kUnitGroups / kPasses * format_.bytes;
  }

  __device__ void LoadStartOfUnit(const StageRing& stage) {
    nibbles_.Load(slots_.weights, stage.offset(), 0);
    zero_points_ = LoadZeroPoints(slots_.weights, stage.offset(), format_);
  }

  // Called as late as possible, to spare registers.
  __device__ void LoadSecondHalf() { nibbles_.Load(slots_.weights, ring_.offset(), 1); }

  __device__ void RunPass(int pass, Sums<kRows>& totals) {
    WeightFragment weights[kPassBatches][kTogether];
    float2 scales;
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      Sums<kPartRows> sums;
#pragma unroll
      for (int batch = 0; batch < kPassBatches; ++batch) {
        const int first = (pass * kPassBatches + batch) * kTogether;
#pragma unroll
        for (int i = 0; i < kTogether && part == 0; ++i)
          weights[batch][i] = nibbles_.Fragment(first + i, zero_points_);
        const uint64_t stage = AdvanceDescriptor(slots_.activations, ring_.offset());
        const uint32_t offset = part * kPartRows * kSwizzleBytes + MmaOffset<kRows>(first);
        StartMmas<Element>(weights[batch], AdvanceDescriptor(stage, offset), batch > 0, sums);
      }
      if (part == 0) scales = LoadScales(slots_.weights, RecordOffset(pass), format_);
      if (part + 1 < kParts) {
        cute::warpgroup_wait<0>();
      } else {
        FinishPass(pass);
      }
      sums.Fence();
#pragma unroll
      for (int i = 0; i < Sums<kPartRows>::kCount; ++i) {
        float& total = totals.values[part * Sums<kPartRows>::kCount + i];
        total = fmaf(sums.values[i], i % 4 < 2 ? scales.x : scales.y, total);
      }
    }
  }

  // Hides the next pass's loads behind the MMAs, unless waiting for them would delay this stage's release.
  __device__ void FinishPass(int pass) {
    if (pass + 1 < kPasses) {
      if (pass + 1 == kPasses / 2) LoadSecondHalf();
      zero_points_ = LoadZeroPoints(slots_.weights, RecordOffset(pass + 1), format_);
      cute::warpgroup_wait<0>();
      return;
    }
    StageRing next = ring_;
    next.Advance();
    loaded_ = next.IsFilled();
    if (loaded_) LoadStartOfUnit(next);
    cute::warpgroup_wait<0>();
    ring_.Release();
    ring_ = next;
  }

  StageRing& ring_;
  const StageSlots& slots_;
  const RecordFormat& format_;
  UnitNibbles<Element> nibbles_;
  uint32_t zero_points_ = 0;
  bool loaded_ = false;  // The next unit's start is already in registers.
};

}  // namespace gemmd::sm90
