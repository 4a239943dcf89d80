// The Ampere instructions that the kernel is made of.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/mma/registers.cuh"

namespace gemmd::sm80 {

// What one thread copies at once, and one row of the 8×8 matrices that ldmatrix reads.
constexpr int kChunkBytes = 16;

// Starts copying a chunk past L1. Unless it is `inside` its matrix, nothing is read and zeros arrive.
__device__ inline void CopyChunk(uint32_t shared, const std::byte* global, bool inside) {
  asm volatile(
      "{.reg .pred outside; setp.eq.b32 outside, %2, 0;"
      "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, outside;}"
      :
      : "r"(shared), "l"(global), "r"(int{inside})
      : "memory");
}

// Makes a group of the copies that this thread has started since the last one.
__device__ inline void CommitCopies() { asm volatile("cp.async.commit_group;" : : : "memory"); }

// Waits for all but this thread's latest kPending groups.
template <int kPending>
__device__ inline void WaitForCopies() {
  asm volatile("cp.async.wait_group %0;" : : "n"(kPending) : "memory");
}

// Four 8×8 matrices of 16-bit elements. Every lane gives the address of one row.
template <bool kTranspose>
__device__ inline uint4 LoadMatrices(uint32_t address) {
  uint4 matrices;
  if constexpr (kTranspose) {  // NOLINT(bugprone-branch-clone): the assembly differs.
    asm volatile("ldmatrix.sync.aligned.x4.trans.m8n8.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices.x), "=r"(matrices.y), "=r"(matrices.z), "=r"(matrices.w)
                 : "r"(address));
  } else {
    asm volatile("ldmatrix.sync.aligned.x4.m8n8.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(matrices.x), "=r"(matrices.y), "=r"(matrices.z), "=r"(matrices.w)
                 : "r"(address));
  }
  return matrices;
}

// One m16n8k16 MMA: a strip of weights times an octet of activations, plus `sums`.
template <typename Element>
__device__ inline float4 Mma(const WeightFragment& weights, uint2 activations, float4 sums) {
  const uint32_t (&w)[4] = weights.registers;
  if constexpr (std::is_same_v<Element, Bf16>) {  // NOLINT(bugprone-branch-clone): the assembly differs.
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
        : "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]), "r"(activations.x), "r"(activations.y));
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
        : "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]), "r"(activations.x), "r"(activations.y));
  }
  return sums;
}

}  // namespace gemmd::sm80
