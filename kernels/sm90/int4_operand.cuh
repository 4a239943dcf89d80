// From a unit of PackedInt4Layout to MMA operands in registers. The operands are the integers q - z, exactly.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#include "cutlass/numeric_types.h"
#include "kernels/packed_int4.h"
#include "kernels/sm90/wgmma.cuh"
#include "tensor/quantize.h"

namespace gemmd::sm90 {

using Fp8 = cutlass::float_e4m3_t;
using Bf16 = cutlass::bfloat16_t;
using Fp16 = cutlass::half_t;

// Indices into a kernel's table of instantiations: FP8, BF16 or FP16, and 1, 2 or 4 groups in a unit.
inline int ElementIndex(DType activations) {
  return IsFloat8(activations) ? 0 : activations == DType::kBFloat16 ? 1 : 2;
}
inline int GroupsIndex(const PackedInt4Layout& layout) { return layout.unit_records / 2; }

constexpr uint32_t kEachByte = 0x01010101;
constexpr int kStepK = 32;  // One word for each of a thread's two channels.
constexpr int kUnitSteps = PackedInt4Layout::kUnitK / kStepK;

// How to read a record.
struct RecordFormat {
  explicit RecordFormat(const TensorView& weight)
      : bytes(PackedInt4Layout(weight).record_bytes),
        scale_bytes(PackedInt4Layout(weight).scale_bytes),
        float16(weight.quant.scale_dtype == DType::kFloat16),
        has_zero_points(weight.quant.has_zero_points) {}

  int bytes;
  int scale_bytes;
  bool float16;
  bool has_zero_points;
};

// Where in shared memory a thread's share of a unit lies.
struct UnitAddresses {
  template <typename Element>
  __device__ static UnitAddresses Of(const std::byte* unit, const RecordFormat& format) {
    const unsigned thread = threadIdx.x % kWarpgroupThreads;
    const unsigned slot = sizeof(Element) == 1 ? thread : (thread & ~3U) + thread % 4 / 2;
    const unsigned channel = thread / 4 * 2;
    const uint32_t record = SharedAddress(unit) + PackedInt4Layout::kUnitValueBytes;
    return {KeepInRegister(SharedAddress(unit) + slot * sizeof(uint4)),
            KeepInRegister(record + channel * format.scale_bytes),
            record + PackedInt4Layout::kTileChannels * format.scale_bytes + channel};
  }

  uint32_t nibbles;
  uint32_t scales;
  uint32_t zero_points;
};

// These read the record that is `offset` bytes past the unit's first, for a thread's two channels.
__device__ inline float2 LoadScales(const UnitAddresses& unit, uint32_t offset, const RecordFormat& format) {
  if (format.scale_bytes == 4) return LoadShared<float2>(unit.scales + offset);
  const auto pair = LoadShared<uint32_t>(unit.scales + offset);
  if (format.float16) return __half22float2(reinterpret_cast<const __half2&>(pair));
  return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000)};
}

// One byte each.
__device__ inline uint32_t LoadZeroPoints(const UnitAddresses& unit, uint32_t offset,
                                          const RecordFormat& format) {
  return format.has_zero_points ? LoadShared<uint16_t>(unit.zero_points + offset) : kInt4DefaultZero * 0x0101;
}

// A thread's nibbles of one unit, for MMAs on activations of type Element.
template <typename Element>
class UnitNibbles {
 public:
  static constexpr int kStepMmas = sizeof(Element);
  // E4M3's codes 0 to 15 stand for those integers times 2⁻⁹, so its sums come out that much too small.
  static constexpr float kSumScale = sizeof(Element) == 1 ? 512 : 1;

  // Loads the first or the second two steps.
  __device__ void Load(const UnitAddresses& unit, uint32_t offset, int half) {
    const uint32_t address = unit.nibbles + offset + half * (PackedInt4Layout::kUnitValueBytes / 2);
    uint4 own = LoadShared<uint4>(address);
    if constexpr (sizeof(Element) == 2) {
      // Bytes for k = 2c, 2c+8, 2c+1 and 2c+9, where c = thread % 4.
      const uint4 near = own;
      const uint4 far = LoadShared<uint4>(address + 2 * sizeof(uint4));
      const uint32_t selector = threadIdx.x % 2 == 0 ? 0x5140 : 0x7362;
      own = {Permute(near.x, far.x, selector), Permute(near.y, far.y, selector),
             Permute(near.z, far.z, selector), Permute(near.w, far.w, selector)};
    }
    steps_[2 * half] = {own.x, own.y};
    steps_[2 * half + 1] = {own.z, own.w};
  }

  // The operand of the unit's MMA with this index.
  __device__ WeightFragment Fragment(int index, uint32_t zero_bytes) const {
    const int step = index / kStepMmas;
    const int mma = index % kStepMmas;
    const uint2 zero_points = {Permute(zero_bytes, 0, 0x0000), Permute(zero_bytes, 0, 0x1111)};
    constexpr int kSecondShift = 4 * kStepMmas;
    const uint2 words = steps_[step];
    return {{Widen(words.x >> 4 * mma, zero_points.x), Widen(words.y >> 4 * mma, zero_points.y),
             Widen(words.x >> (4 * mma + kSecondShift), zero_points.x),
             Widen(words.y >> (4 * mma + kSecondShift), zero_points.y)}};
  }

 private:
  // Takes the lowest nibble of each element-sized field of `word`.
  __device__ static uint32_t Widen(uint32_t word, uint32_t zero_point) {
    if constexpr (sizeof(Element) == 1) {
      const uint32_t nibbles = word & 15 * kEachByte;
      // One subtraction gives all four signs. A borrow from the byte below can only turn 0 into -0.
      return __vabsdiffu4(nibbles, zero_point) | ((nibbles - zero_point) & 0x80 * kEachByte);
    } else {
      // 128 in BF16 and 1024 in FP16 have a last place of 1, so OR adds a nibble to them.
      using Pair = std::conditional_t<std::is_same_v<Element, Bf16>, __nv_bfloat162, __half2>;
      constexpr uint32_t kAnchor = std::is_same_v<Element, Bf16> ? 0x43004300 : 0x64006400;
      const uint32_t value = MaskAndSet(word, 0x000f000f, kAnchor);
      const uint32_t zero = MaskAndSet(zero_point, 0x000f000f, kAnchor);
      const Pair difference =
          __hsub2(reinterpret_cast<const Pair&>(value), reinterpret_cast<const Pair&>(zero));
      return reinterpret_cast<const uint32_t&>(difference);
    }
  }

  uint2 steps_[kUnitSteps];
};

}  // namespace gemmd::sm90
