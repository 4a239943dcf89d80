// How a product is dealt out to blocks, and a block's tile to its warps.
#pragma once

#include "kernels/sm80/ptx.cuh"
#include "kernels/sm80/tiles.h"
#include "tensor/portability.h"

namespace gemmd::sm80 {

// A block's share: one tile of D, over one range of K.
struct Work {
  int first_row;
  int first_channel;
  int first_k;
  int end_k;
};

// Warps take the tile's strips in turn, as PackedInt4Layout wants, and its rows in contiguous parts.
template <int kIndex>
struct Tiling {
  static constexpr int kChannels = kTiles[kIndex].channels;
  static constexpr int kRows = kTiles[kIndex].rows;
  static constexpr int kStepK = kTiles[kIndex].step_k;
  static constexpr int kStages = kTiles[kIndex].stages;
  static constexpr int kChannelWarps = kTiles[kIndex].channel_warps;
  static constexpr int kThreads = kChannelWarps * kTiles[kIndex].row_warps * kWarpThreads;
  static_assert(kUnitK % kStepK == 0);

  // A warp's tile.
  static constexpr int kStripStride = kChannelWarps * kStripChannels;
  static constexpr int kStrips = kChannels / kStripStride;
  static constexpr int kWarpRows = kRows / kTiles[kIndex].row_warps;
  static constexpr int kOctets = kWarpRows / kOctetRows;
  using WarpSums = Sums<kWarpRows>[kStrips];

  __device__ static int WarpChannel() { return threadIdx.x / kWarpThreads % kChannelWarps * kStripChannels; }
  __device__ static int WarpRow() { return threadIdx.x / kWarpThreads / kChannelWarps * kWarpRows; }

  static dim3 Grid(int64_t m, int64_t n, int ranges) {
    return {static_cast<unsigned>(CeilDiv(m, kRows) * CeilDiv(n, kChannels)), static_cast<unsigned>(ranges)};
  }

  // Blocks go down a band of rows before they go across, so that those which run together share both
  // operands in L2.
  __device__ static Work BlockWork(int m, int n, int k) {
    constexpr unsigned kBandTiles = 2048 / kRows;
    const unsigned band_blocks = kBandTiles * ((n + kChannels - 1) / kChannels);
    const unsigned top = blockIdx.x / band_blocks * kBandTiles;
    const unsigned height = min((m + kRows - 1) / kRows - top, kBandTiles);
    const unsigned block = blockIdx.x % band_blocks;
    const unsigned units = (k + kUnitK - 1) / kUnitK;
    return {.first_row = static_cast<int>((top + block % height) * kRows),
            .first_channel = static_cast<int>(block / height * kChannels),
            .first_k = static_cast<int>(units * blockIdx.y / gridDim.y * kUnitK),
            .end_k = min(static_cast<int>(units * (blockIdx.y + 1) / gridDim.y * kUnitK), k)};
  }
};

}  // namespace gemmd::sm80
