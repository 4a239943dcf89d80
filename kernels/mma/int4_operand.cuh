// From nibbles to MMA operands, in registers.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#include "kernels/mma/registers.cuh"

namespace gemmd {

constexpr uint32_t kEachByte = 0x01010101;

template <typename Element>
using PairOf = std::conditional_t<std::is_same_v<Element, Bf16>, __nv_bfloat162, __half2>;

// 128 in BF16 and 1024 in FP16 have a last place of 1, so OR adds a small integer to them.
template <typename Pair>
constexpr uint32_t kAnchors = std::is_same_v<Pair, __half2> ? 0x64006400 : 0x43004300;

// The anchor plus the lowest nibble of each half of `word`.
template <typename Pair>
__device__ inline Pair AnchoredNibbles(uint32_t word) {
  return BitCast<Pair>(MaskAndSet(word, 0x000f000f, kAnchors<Pair>));
}

// The anchor plus each of the two lowest bytes.
template <typename Pair>
__device__ inline Pair AnchoredBytes(uint32_t word) {
  return BitCast<Pair>(__byte_perm(word, kAnchors<Pair>, 0x5150));
}

// One half of a pair, twice. The instruction that uses it does this for free.
template <typename Pair>
__device__ inline Pair Spread(const Pair& pair, int half) {
  if constexpr (std::is_same_v<Pair, __half2>) {
    return half == 0 ? __low2half2(pair) : __high2half2(pair);
  } else {
    return half == 0 ? __low2bfloat162(pair) : __high2bfloat162(pair);
  }
}

__device__ inline uint2 SliceWords(const uint4& nibbles, int slice) {
  return slice % 2 == 0 ? uint2{nibbles.x, nibbles.y} : uint2{nibbles.z, nibbles.w};
}

// The operand of one of a slice's MMAs. `widen(word, channel)` makes a register of the lowest nibble of each
// element-sized field of `word`.
template <typename Element, typename Widen>
__device__ inline WeightFragment WidenSlice(const uint4& nibbles, int slice, int mma, Widen widen) {
  const uint2 words = SliceWords(nibbles, slice);
  const int first = 4 * mma;
  const int second = first + 4 * sizeof(Element);
  return {{widen(words.x >> first, 0), widen(words.y >> first, 1), widen(words.x >> second, 0),
           widen(words.y >> second, 1)}};
}

// Makes the integers q - z, exactly.
//
// While an MMA runs, a warp's other instructions get the registers' ports once in four cycles, for free.
// Instructions that alternate between pipelines go faster, but take a cycle each from the MMA. If the MMAs
// are long enough to hide the conversion, it should therefore keep to kOnePipeline.
template <typename Element, bool kOnePipeline>
struct ExactConverter {
  // E4M3's codes 0 to 15 stand for those integers times 2⁻⁹, so its sums come out that much too small.
  static constexpr float kSumScale = sizeof(Element) == 1 ? 512 : 1;

  __device__ WeightFragment Convert(const uint4& nibbles, int slice, int mma) const {
    return WidenSlice<Element>(nibbles, slice, mma, [&](uint32_t word, int channel) {
      if constexpr (sizeof(Element) == 1) {
        const uint32_t zero_point = __byte_perm(zero_points, 0, channel * 0x1111);
        const uint32_t values = word & 15 * kEachByte;
        // One subtraction gives all four signs. Either form can only go wrong by turning 0 into -0.
        const uint32_t signs =
            kOnePipeline ? __vabsdiffu4(values, zero_point | 0x80 * kEachByte) : values - zero_point;
        return __vabsdiffu4(values, zero_point) | (signs & 0x80 * kEachByte);
      } else {
        using Pair = PairOf<Element>;
        return BitCast<uint32_t>(
            __hsub2(AnchoredNibbles<Pair>(word), Spread(AnchoredBytes<Pair>(zero_points), channel)));
      }
    });
  }

  uint32_t zero_points;
};

// Before scales are folded into an operand, each channel's are divided by a norm, to suit Element's range. In
// FP8, the peak's own group then stays exact. Elsewhere, a power of two leaves a scale's digits alone.
template <typename Element>
__device__ inline float2 ScaleNorms(uint32_t peaks) {
  const float2 peak = UnpackBf16(sizeof(Element) == 1 ? peaks : peaks & 0x7f807f80);
  constexpr float kShare = sizeof(Element) == 1 ? 0x1p-4F : std::is_same_v<Element, Fp16> ? 0x1p-11F : 1;
  const auto norm = [](float value) { return fminf(fmaxf(value * kShare, 0x1p-126F), 0x1p126F); };
  return {norm(peak.x), norm(peak.y)};
}

// Makes (q - z)·scale / norm, rounded once to a 16-bit Element. kLongScales may have more digits than that
// holds.
template <typename Element, bool kLongScales>
class FoldingConverter {
 public:
  __device__ explicit FoldingConverter(float2 norms)
      : inverse_norms_{Reciprocal(norms.x), Reciprocal(norms.y)} {}

  __device__ void SetGroup(float2 scales, uint32_t zero_points) {
    scales = {scales.x * inverse_norms_.x, scales.y * inverse_norms_.y};
    scales_ = RoundPair<decltype(Pair::x)>(scales);
    rests_ =
        RoundPair<decltype(Pair::x)>({scales.x - __low2float(scales_), scales.y - __high2float(scales_)});
    zeros_ = AnchoredBytes<Pair>(zero_points);
  }

  __device__ WeightFragment Convert(const uint4& nibbles, int slice, int mma) const {
    return WidenSlice<Element>(nibbles, slice, mma, [&](uint32_t word, int channel) {
      const Pair integers = __hsub2(AnchoredNibbles<Pair>(word), Spread(zeros_, channel));
      const Pair scale = Spread(scales_, channel);
      return BitCast<uint32_t>(kLongScales
                                   ? __hfma2(integers, scale, __hmul2(integers, Spread(rests_, channel)))
                                   : __hmul2(integers, scale));
    });
  }

 private:
  using Pair = PairOf<Element>;

  float2 inverse_norms_;
  Pair scales_;  // Of the two channels, as are the others.
  Pair rests_;   // What rounding took from the scales.
  Pair zeros_;
};

// The same for FP8, by way of FP16.
class Fp8FoldingConverter {
 public:
  __device__ explicit Fp8FoldingConverter(float2 norms)
      : inverse_norms_{Reciprocal(norms.x), Reciprocal(norms.y)} {}

  __device__ void SetGroup(float2 scales, uint32_t zero_points) {
    high_scales_ = __floats2half2_rn(scales.x * inverse_norms_.x, scales.y * inverse_norms_.y);
    low_scales_ = __hmul2(high_scales_, __float2half2_rn(16));
    const __half2 zeros = __hsub2(__float2half2_rn(1024), AnchoredBytes<__half2>(zero_points));
    low_offsets_ = __hmul2(zeros, high_scales_);
    high_offsets_ = __hfma2(high_scales_, __float2half2_rn(-64), low_offsets_);
  }

  __device__ WeightFragment Convert(const uint4& nibbles, int slice, int /*mma*/) const {
    const uint2 words = SliceWords(nibbles, slice);
    WeightFragment fragment;
#pragma unroll
    for (int channel = 0; channel < 2; ++channel) {
      __half2 low[2];
      __half2 high[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        // Under a first byte of 0x54, a byte reads as 64 + its high nibble + its low one / 16.
        const uint32_t both = Permute(channel == 0 ? words.x : words.y, anchor_, 0x4140 + i * 0x0202);
        const auto whole = BitCast<__half2>(both & 0xfff0fff0);
        low[i] = __hfma2(__hsub2(BitCast<__half2>(both), whole), Spread(low_scales_, channel),
                         Spread(low_offsets_, channel));
        high[i] = __hfma2(whole, Spread(high_scales_, channel), Spread(high_offsets_, channel));
      }
      fragment.registers[channel] = RoundToFp8(low[0], low[1]);
      fragment.registers[channel + 2] = RoundToFp8(high[0], high[1]);
    }
    return fragment;
  }

 private:
  float2 inverse_norms_;
  uint32_t anchor_ =
      0x54 + (FreshThreadIndex() << 8);  // A permute takes one constant, so this must not be one.
  __half2 low_scales_;
  __half2 low_offsets_;
  __half2 high_scales_;
  __half2 high_offsets_;
};

}  // namespace gemmd
