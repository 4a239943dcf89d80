// A warpgroup's walk along K, for dense weights. The MMA reads both operands from shared memory. For the face
// that main loops share, see Walk.
#pragma once

#include "kernels/ops/ops.h"
#include "kernels/sm90/dense_source.cuh"
#include "kernels/sm90/stage_ring.cuh"

namespace gemmd::sm90 {

// What the dense loops have in common.
template <typename Element, bool kKMajor>
class DenseOperands {
 public:
  using Source = DenseSource<kKMajor>;
  static constexpr int kStepBoxes = 1;
  static constexpr int kMostRows = 256;
  static constexpr float kSumScale = 1;

  __device__ DenseOperands(const Source& source, const std::byte* slot, const std::byte* activations)
      : source_(source),
        weights_(Opaque(DescribeBox(slot))),
        activations_(Opaque(DescribeBox(activations))) {}

  __device__ void Prepare(int tile) { tile_ = tile; }

 protected:
  // Starts one step's MMAs. The offsets are in bytes from the ring's first stage.
  template <int kRows>
  __device__ void Start(uint32_t weights, uint32_t activations, bool accumulate, Sums<kRows>& sums) const {
    StartBoxMmas<Element, kKMajor>(AdvanceDescriptor(weights_, weights),
                                   AdvanceDescriptor(activations_, activations), accumulate, sums);
  }

  const Source& source_;
  int tile_;

 private:
  // The assembler would otherwise derive a descriptor anew before every step's first MMA.
  __device__ static uint64_t Opaque(uint64_t descriptor) {
    return (descriptor & ~0xffffffffULL) | Uniform(static_cast<uint32_t>(descriptor));
  }

  uint64_t weights_;
  uint64_t activations_;
};

// The sums stay in the MMA's accumulators from start to end.
template <typename Element, bool kKMajor>
class DenseMainloop : public DenseOperands<Element, kKMajor> {
 public:
  using DenseOperands<Element, kKMajor>::DenseOperands;

  template <int kRows>
  __device__ Sums<kRows> Accumulate(StageRing& ring, const Walk& walk) const {
    Sums<kRows> totals{};
    totals.Fence();
    StageRing behind = ring;
#pragma unroll 1
    for (int step = 0; step < walk.steps; ++step, ring.Advance()) {
      ring.WaitUntilFilled();
      this->Start(ring.offset(), ring.offset(), true, totals);
      if constexpr (kRows < kStripRows) {
        // With so little arithmetic, memory gains more from a prompt release than the MMA loses.
        cute::warpgroup_wait<0>();
        ring.Release();
      } else {
        cute::warpgroup_wait<1>();
        if (step > 0) behind.Release();
        behind = ring;
      }
    }
    const float2 scales = sizeof(Element) == 1 ? this->source_.ChannelScales(this->tile_) : float2{};
    cute::warpgroup_wait<0>();
    totals.Fence();
    if (kRows >= kStripRows && walk.steps > 0) behind.Release();
    if (sizeof(Element) == 1) totals.Scale(scales);
    return totals;
  }
};

// FP8's accumulator keeps only about 14 bits, so each step's sums move to FP32, where they take any
// kBlockScales. With 256 rows, there are registers for the sums of only one strip at a time.
template <bool kBlockScales>
class PromotingMainloop : public DenseOperands<Fp8, true> {
 public:
  using DenseOperands::DenseOperands;

  template <int kRows>
  __device__ Sums<kRows> Accumulate(StageRing& ring, const Walk& walk) const {
    constexpr int kPartRows = std::min(kRows, kStripRows);
    const float2 channel_scales = source_.ChannelScales(tile_);
    // The other warpgroup's MMAs barely cover this one's additions. So with many rows, the ring's barriers
    // are tended while its own MMAs run. With few, memory gains more from a prompt release.
    constexpr bool kBusy = kPartRows == kStripRows;
    Sums<kRows> totals{};
    StageRing behind = ring;
    if (kBusy && walk.steps > 0) ring.WaitUntilFilled();
#pragma unroll 1
    for (int i = 0, step = walk.first_step; i < walk.steps; ++i, step += walk.stride) {
      if (!kBusy) ring.WaitUntilFilled();
      float channel_block = 1;
#pragma unroll
      for (int row = 0; row < kRows; row += kPartRows) {
        Sums<kPartRows> sums;
        sums.Fence();
        Start(ring.offset(), ring.offset() + row * kSwizzleBytes, false, sums);
        if (kBusy && row == 0 && i > 0) behind.Release();
        float scale = 1;
        if constexpr (kBlockScales) {
          if (row == 0) channel_block = source_.channel_blocks().At(tile_ * kTileChannels, step);
          scale = channel_block * source_.row_blocks().At(walk.first_row + row, step);
        }
        if (row + kPartRows == kRows) {
          behind = ring;
          ring.Advance();
          if (kBusy && i + 1 < walk.steps) ring.WaitUntilFilled();
        }
        cute::warpgroup_wait<0>();
        if (!kBusy) behind.Release();
        kBlockScales ? totals.AddScaled(row, sums, {scale, scale}) : totals.Add(row, sums);
      }
    }
    if (kBusy && walk.steps > 0) behind.Release();
    totals.Scale(channel_scales);
    return totals;
  }
};

// FP32, as three BF16 pieces of each operand in three steps. Of the nine products, the three smallest lie
// below FP32's last place. The MMA truncates its sums, so the other six start afresh, smallest first, and are
// then added to the totals. What that addition rounds away starts the next sum, as in Kahan's method.
class PiecesMainloop : public DenseOperands<Bf16, true> {
 public:
  using DenseOperands::DenseOperands;
  static constexpr int kMostRows = kStripRows;

  template <int kRows>
  __device__ Sums<kRows> Accumulate(StageRing& ring, const Walk& walk) const {
    Sums<kRows> totals{};
    Sums<kRows> sums{};
#pragma unroll 1
    for (int step = 0; step < walk.steps; step += kFloat32Pieces) {
      StageRing behind = ring;
      uint32_t pieces[kFloat32Pieces];
#pragma unroll
      for (int piece = 0; piece < kFloat32Pieces; ++piece, ring.Advance()) {
        pieces[piece] = ring.offset();
        ring.WaitUntilFilled();
      }
      sums.Fence();
#pragma unroll
      for (int rank = kFloat32Pieces - 1; rank >= 0; --rank) {
#pragma unroll
        for (int piece = 0; piece <= rank; ++piece) Start(pieces[piece], pieces[rank - piece], true, sums);
      }
      cute::warpgroup_wait<0>();
      sums.Fence();
#pragma unroll
      for (int piece = 0; piece < kFloat32Pieces; ++piece, behind.Advance()) behind.Release();
#pragma unroll
      for (int i = 0; i < Sums<kRows>::kCount; ++i) {
        const float total = totals.values[i] + sums.values[i];
        sums.values[i] -= total - totals.values[i];
        totals.values[i] = total;
      }
    }
    constexpr float kScale = 1 / (kPieceScale * kPieceScale);
    totals.Scale({kScale, kScale});
    return totals;
  }
};

}  // namespace gemmd::sm90
