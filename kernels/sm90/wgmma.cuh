// A warpgroup's MMA: 64 channels of weights, times kRows rows of activations in shared memory.
#pragma once

#include <cstdint>
#include <utility>

#include "cute/arch/mma_sm90.hpp"
#include "kernels/mma/registers.cuh"
#include "kernels/sm90/ptx.cuh"
#include "tensor/dtype.h"

namespace gemmd::sm90 {

// An index into a kernel's table of instantiations: FP8, BF16 or FP16.
inline int ElementIndex(DType dtype) { return IsFloat8(dtype) ? 0 : dtype == DType::kBFloat16 ? 1 : 2; }

// A box is swizzled so that neither the copy engine nor the MMA meets a bank
// conflict. One MMA takes 32 bytes of each row.
constexpr int kMmaBytes = 32;

// The box from `shared` on, which lies within the first row of a 1024-byte swizzle pattern.
__device__ inline uint64_t DescribeBox(const void* shared) {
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

// The steps of K that a warpgroup adds up, one from each stage, and the rows to which they belong.
//
// A kernel is given a main loop to do that. Each thread makes one, from the weight's `Source` and the places
// of its weights and activations in the ring's first stage. `Prepare(tile)` starts any global loads for a
// tile, and `Accumulate<kRows>(ring, walk)` returns its sums, which still lack a factor of `kSumScale`.
struct Walk {
  int first_row;
  int first_step;
  int stride;
  int steps;
};

template <typename Element, int kRows>
using MmaShape = cute::Shape<cute::_64, cute::Int<kRows>, cute::Int<kMmaBytes / sizeof(Element)>>;

// Starts sums = weights·activations, or sums += that, over kCount MMAs on boxes of kBoxRows rows. They
// are in flight until a cute::warpgroup_wait.
template <typename Element, int kBoxRows, int kRows, int kCount>
__device__ inline void StartMmas(WeightFragment (&weights)[kCount], uint64_t activations, bool accumulate,
                                 Sums<kRows>& sums) {
  using Atom =
      decltype(cute::SM90::GMMA::rs_op_selector<Element, Element, float, MmaShape<Element, kRows>>());
  using cute::SM90::GMMA::ScaleOut;
#pragma unroll
  for (WeightFragment& fragment : weights) fragment.Fence();
  cute::warpgroup_arrive();
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const uint32_t (&a)[4] = weights[i].registers;
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      Atom::fma(a[0], a[1], a[2], a[3], AdvanceDescriptor(activations, MmaOffset<kBoxRows>(i)),
                sums.values[kIndex]..., accumulate || i > 0 ? ScaleOut::One : ScaleOut::Zero);
    }(std::make_index_sequence<Sums<kRows>::kCount>());
  }
  cute::warpgroup_commit_batch();
}

// The same for a box of weights in shared memory: 64 channels of 128 bytes if kKMajor, or else 64 of K, each
// with 64 channels.
template <typename Element, bool kKMajor, int kRows>
__device__ inline void StartBoxMmas(uint64_t weights, uint64_t activations, bool accumulate,
                                    Sums<kRows>& sums) {
  using cute::SM90::GMMA::Major;
  using cute::SM90::GMMA::ScaleOut;
  using Atom = decltype(cute::SM90::GMMA::ss_op_selector<Element, Element, float, MmaShape<Element, kRows>,
                                                         kKMajor ? Major::K : Major::MN, Major::K>());
  constexpr int kWeightBytes = kKMajor ? kMmaBytes : kMmaBytes / sizeof(Element) * kSwizzleBytes;
  cute::warpgroup_arrive();
#pragma unroll
  for (int i = 0; i < kSwizzleBytes / kMmaBytes; ++i) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      Atom::fma(AdvanceDescriptor(weights, i * kWeightBytes), AdvanceDescriptor(activations, i * kMmaBytes),
                sums.values[kIndex]..., accumulate || i > 0 ? ScaleOut::One : ScaleOut::Zero);
    }(std::make_index_sequence<Sums<kRows>::kCount>());
  }
  cute::warpgroup_commit_batch();
}

}  // namespace gemmd::sm90
