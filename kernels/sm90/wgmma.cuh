// A warpgroup's MMA: 64 channels of weights from registers, times kRows rows of activations in shared memory.
#pragma once

#include <cstdint>
#include <utility>

#include "cute/arch/mma_sm90.hpp"
#include "kernels/sm90/ptx.cuh"

namespace gemmd::sm90 {

// Activations lie in rows of 128 bytes, swizzled so that neither the copy engine nor the MMA meets a bank
// conflict. One MMA takes 32 bytes of each row.
constexpr int kSwizzleBytes = 128;
constexpr int kMmaBytes = 32;

// The activations from `shared` on, which lies within the first row of a 1024-byte swizzle pattern.
__device__ inline uint64_t DescribeActivations(const void* shared) {
  cute::GmmaDescriptor descriptor;
  descriptor.bitfield.leading_byte_offset_ = 1;
  descriptor.bitfield.stride_byte_offset_ = 8 * kSwizzleBytes / 16;
  descriptor.bitfield.layout_type_ = static_cast<uint8_t>(cute::SM90::GMMA::LayoutType::B128);
  return descriptor.desc_ | (SharedAddress(shared) & 0x3ffff) / 16;
}

__device__ inline uint64_t AdvanceDescriptor(uint64_t descriptor, uint32_t bytes) {
  return (descriptor & ~0xffffffffULL) | (static_cast<uint32_t>(descriptor) + bytes / 16);
}

// Where the activations for the MMA with this index along K start. A box of kRows rows holds four.
template <int kRows>
constexpr int MmaOffset(int mma) {
  constexpr int kBoxMmas = kSwizzleBytes / kMmaBytes;
  return mma / kBoxMmas * kRows * kSwizzleBytes + mma % kBoxMmas * kMmaBytes;
}

// Thread t holds, for each octet of rows, rows 2(t%4) and 2(t%4)+1 of its first channel, then of its second.
template <int kRows>
struct Sums {
  static constexpr int kCount = kRows / 2;

  // Keeps the compiler from moving accesses across the asynchronous MMA's start or end.
  __device__ void Fence() {
#pragma unroll
    for (float& value : values) cute::warpgroup_fence_operand(value);
  }

  __device__ float4 Octet(int index) const {
    return {values[4 * index], values[4 * index + 1], values[4 * index + 2], values[4 * index + 3]};
  }

  float values[kCount];
};

struct WeightFragment {
  uint32_t registers[4];
};

// Starts sums = weights·activations, or sums += that, over kCount MMAs within one box. They
// are in flight until a cute::warpgroup_wait. Starting several together is faster than converting between
// them.
template <typename Element, int kRows, int kCount>
__device__ inline void StartMmas(WeightFragment (&weights)[kCount], uint64_t activations, bool accumulate,
                                 Sums<kRows>& sums) {
  using Tile = cute::Shape<cute::_64, cute::Int<kRows>, cute::Int<kMmaBytes / sizeof(Element)>>;
  using Atom = decltype(cute::SM90::GMMA::rs_op_selector<Element, Element, float, Tile>());
  using cute::SM90::GMMA::ScaleOut;
#pragma unroll
  for (WeightFragment& fragment : weights) {
#pragma unroll
    for (uint32_t& word : fragment.registers) cute::warpgroup_fence_operand(word);
  }
  if (!accumulate) sums.Fence();
  cute::warpgroup_arrive();
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const uint32_t (&a)[4] = weights[i].registers;
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      Atom::fma(a[0], a[1], a[2], a[3], AdvanceDescriptor(activations, i * kMmaBytes), sums.values[kIndex]...,
                accumulate || i > 0 ? ScaleOut::One : ScaleOut::Zero);
    }(std::make_index_sequence<Sums<kRows>::kCount>());
  }
  cute::warpgroup_commit_batch();
}

}  // namespace gemmd::sm90
