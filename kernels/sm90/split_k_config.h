// How the split-K kernel covers a problem. Pure functions, tested without a GPU.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"
#include "kernels/sm90/limits.h"
#include "kernels/sm90/weight_steps.h"

namespace gemmd::sm90 {

constexpr int kMostRanges = 8;  // The largest portable cluster.

// A cluster of `order.ranges` blocks takes `rows` rows and `tiles` tiles of 64 channels. Each block has
// `order.lanes` warpgroups on each tile, which take turns along its range of K.
struct SplitKConfig {
  int warpgroups() const { return tiles * order.lanes; }
  int warps() const { return warpgroups() * kWarpgroupWarps + 2; }  // With the two producers.

  SumOrder order;  // Up to 8 ranges, and 1, 2 or 4 lanes. Nothing else here changes a result's bits.
  int rows = 16;   // 16, 32, 64 or 128.
  int tiles = 1;
  int stages = 2;
  bool inbox_over_ring = false;  // Partial sums reuse the ring, which costs a barrier but frees memory.
  int prefetch_stages = 0;       // Stages past the ring that are fetched to L2 while waiting for activations.
  int launch_lead_stages = 0;    // The next kernel may start when this many stages remain to be requested.
};

// A tile has four strips of 16 channels, and 1, 2 or 4 of a cluster's blocks add them up.
constexpr int StripOwnersLog2(int ranges) { return ranges >= 4 ? 2 : ranges / 2; }

// Each thread's registers: where the sums allow, few enough that two blocks share a multiprocessor.
constexpr int SplitKRegisters(int rows, int step_boxes) {
  if (rows > 64) return 168;
  const int row_bytes = rows * step_boxes;
  return row_bytes <= 32 ? 80 : row_bytes <= 64 ? 96 : 128;
}

// Offsets into a block's shared memory. A stage starts with its activations, which need 1024-byte alignment.
struct SplitKMemory {
  SplitKMemory(const SplitKConfig& config, const WeightSteps& shape);

  int weights;  // Within a stage.
  int stage_bytes;
  int inbox;
  int row_factors;
  int biases;
  int barriers;
  int total_bytes;
};

// How many clusters of `blocks` blocks run at once, with one block on each multiprocessor.
int ResidentClusters(int blocks, int processors);

// Given `config`'s order, rows and tiles, fills in the rest.
SplitKConfig SizeRing(SplitKConfig config, int64_t m, const WeightSteps& shape, int processors);

}  // namespace gemmd::sm90
