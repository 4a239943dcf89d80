// How the split-K kernel covers a problem. Pure functions, tested without a GPU.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"
#include "kernels/packed_int4.h"
#include "kernels/sm90/limits.h"

namespace gemmd::sm90 {

// A cluster of `order.ranges` blocks takes `rows` rows and `tiles` tiles of 64 channels. Each block has
// `order.lanes` warpgroups on each tile, which take turns along its range of K.
struct SplitKConfig {
  int warpgroups() const { return tiles * order.lanes; }
  int warps() const { return warpgroups() * kWarpgroupWarps + 2; }  // With the two producers.

  SumOrder order;  // Powers of two. Nothing else here changes a result's bits.
  int rows = 8;    // 8, 16, 32, 64 or 128.
  int tiles = 1;
  int stages = 2;
  bool inbox_over_ring = false;  // Partial sums reuse the ring, which costs a barrier but frees memory.
  int prefetch_steps = 0;        // Steps past the ring that are fetched to L2 while waiting for activations.
  int launch_lead_steps = 0;     // The next kernel may start when this many steps remain to be requested.
};

// Each thread's registers: where the sums allow, few enough that two blocks share a multiprocessor.
constexpr int SplitKRegisters(int rows, int element_bytes) {
  if (rows > 64) return 168;
  const int row_bytes = rows * element_bytes;
  return row_bytes <= 32 ? 80 : row_bytes <= 64 ? 96 : 128;
}

// Offsets into a block's shared memory. A stage starts with its activations, which need 1024-byte alignment.
struct SplitKMemory {
  SplitKMemory(const SplitKConfig& config, const PackedInt4Layout& layout, DType activations);

  int weights;  // Within a stage.
  int stage_bytes;
  int inbox;
  int row_factors;
  int biases;
  int barriers;
  int total_bytes;
};

// Depends on the weight and the device alone, so that requests with any number of rows can merge.
SumOrder ChooseSumOrder(const PackedInt4Layout& layout, int processors);

// For up to 64 rows.
SplitKConfig ChooseSplitK(int64_t m, const PackedInt4Layout& layout, DType activations, SumOrder order,
                          int processors);

// Given `config`'s order, rows and tiles, fills in the rest.
SplitKConfig SizeRing(SplitKConfig config, int64_t m, const PackedInt4Layout& layout, DType activations,
                      int processors);

}  // namespace gemmd::sm90
