// The few Hopper instructions that CuTe does not wrap in the form that we need.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "cute/arch/cluster_sm90.hpp"
#include "cute/arch/copy_sm90_tma.hpp"
#include "cutlass/arch/barrier.h"
#include "kernels/sm90/limits.h"

namespace gemmd::sm90 {

using Barrier = cutlass::arch::ClusterTransactionBarrier;
using CacheHint = cute::TMA::CacheHintSm90;

// This thread's warp, in a form that the compiler knows to be the same across the warp.
__device__ inline int WarpIndex() {
  const int warp = static_cast<int>(__shfl_sync(~0U, threadIdx.x / kWarpThreads, 0));
  __builtin_assume(warp >= 0);
  return warp;
}
__device__ inline int LaneIndex() { return static_cast<int>(threadIdx.x % kWarpThreads); }

__device__ inline uint32_t SharedAddress(const void* pointer) { return cute::cast_smem_ptr_to_uint(pointer); }

template <typename T>
__device__ inline T LoadShared(uint32_t address) {
  return *static_cast<const T*>(__cvta_shared_to_generic(address));
}

// A predicated store of four or eight bytes. Given an `if`, the compiler branches around each one.
template <typename T>
__device__ inline void StoreIf(bool condition, T* global, const T& value) {
  if constexpr (sizeof(T) == 4) {
    asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.b32 [%1], %2;}"
                 :
                 : "r"(int{condition}), "l"(global), "r"(reinterpret_cast<const uint32_t&>(value)));
  } else {
    asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.b64 [%1], %2;}"
                 :
                 : "r"(int{condition}), "l"(global), "l"(reinterpret_cast<const uint64_t&>(value)));
  }
}

// Hides where `value` came from. The assembler would otherwise recompute it from the thread's index on every
// pass of a loop, to save a register.
__device__ inline uint32_t KeepInRegister(uint32_t value) { return __shfl_sync(~0U, value, LaneIndex()); }

// Picks four of the eight bytes of `low` and `high`. Unlike __byte_perm, it does not mask the selector first.
__device__ inline uint32_t Permute(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t result;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(selector));
  return result;
}

// (word & mask) | bits in one instruction. The compiler takes two when both are constants.
__device__ inline uint32_t MaskAndSet(uint32_t word, uint32_t mask, uint32_t bits) {
  uint32_t result;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(result) : "r"(word), "r"(mask), "r"(bits));
  return result;
}

// Copies contiguous bytes to shared memory, and counts them on `barrier`.
__device__ inline void BulkLoad(void* shared, const void* global, uint32_t bytes, Barrier& barrier,
                                CacheHint hint) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], [%1], %2, "
      "[%3], %4;"
      :
      : "r"(SharedAddress(shared)), "l"(global), "r"(bytes), "r"(SharedAddress(&barrier)),
        "l"(static_cast<uint64_t>(hint))
      : "memory");
}

__device__ inline void BulkPrefetchToL2(const void* global, uint32_t bytes, CacheHint hint) {
  asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;"
               :
               : "l"(global), "r"(bytes), "l"(static_cast<uint64_t>(hint))
               : "memory");
}

__device__ inline void PrefetchDescriptor(const CUtensorMap& map) {
  cute::prefetch_tma_descriptor(reinterpret_cast<const cute::TmaDescriptor*>(&map));
}

// Copies the box at (`column`, `row`) of a matrix to shared memory, with zeros past the matrix's edges.
__device__ inline void BoxLoad(void* shared, const CUtensorMap& map, int column, int row, Barrier& barrier) {
  cute::SM90_TMA_LOAD_2D::copy(&map, reinterpret_cast<uint64_t*>(&barrier),
                               static_cast<uint64_t>(CacheHint::EVICT_NORMAL), shared, column, row);
}

// The cluster's barrier, for the last thread of a warp whose others have exited.
__device__ inline void ArriveAtClusterAlone() { asm volatile("barrier.cluster.arrive.relaxed;"); }
__device__ inline void WaitForClusterAlone() { asm volatile("barrier.cluster.wait;"); }

// Writes to another block of the cluster, and counts the bytes on a barrier there.
__device__ inline void SendToBlock(uint32_t address, const float4& value, uint32_t barrier_address) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];"
      :
      : "r"(address), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w), "r"(barrier_address)
      : "memory");
}

}  // namespace gemmd::sm90
