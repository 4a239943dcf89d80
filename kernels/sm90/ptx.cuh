// The few Hopper instructions that CuTe does not wrap in the form that we need.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "cute/arch/cluster_sm90.hpp"
#include "cute/arch/copy_sm90_tma.hpp"
#include "cutlass/arch/barrier.h"
#include "kernels/mma/ptx.cuh"
#include "kernels/sm90/limits.h"

namespace gemmd::sm90 {

using Barrier = cutlass::arch::ClusterTransactionBarrier;
using CacheHint = cute::TMA::CacheHintSm90;

// Stores four 8×8 matrices of 16-bit elements, each transposed. Every lane gives the address of one row.
__device__ inline void StoreTransposed(uint32_t address, const uint4& matrices) {
  asm volatile("stmatrix.sync.aligned.x4.trans.m8n8.shared.b16 [%0], {%1, %2, %3, %4};"
               :
               : "r"(address), "r"(matrices.x), "r"(matrices.y), "r"(matrices.z), "r"(matrices.w));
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

// Copies the box at (`column`, `row`) of a matrix to shared memory, with zeros past the matrix's edges. With
// `to_pair` it lands in both blocks of the cluster, and each counts the bytes on its own barrier.
__device__ inline void BoxLoad(void* shared, const CUtensorMap& map, int column, int row, Barrier& barrier,
                               bool to_pair = false, CacheHint hint = CacheHint::EVICT_NORMAL) {
  auto* word = reinterpret_cast<uint64_t*>(&barrier);
  if (to_pair) {
    cute::SM90_TMA_LOAD_MULTICAST_2D::copy(&map, word, 0b11, static_cast<uint64_t>(hint), shared, column,
                                           row);
  } else {
    cute::SM90_TMA_LOAD_2D::copy(&map, word, static_cast<uint64_t>(hint), shared, column, row);
  }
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
