// Deals the tiles of D out to a grid's blocks, which stay resident and take one after another.
#pragma once

#include <cstdint>

namespace gemmd::sm90 {

// Tiles go down a band of rows before they go across, so that those in flight together share both their
// activations and their weights in L2.
struct TileScheduler {
  static constexpr int kBandTiles = 8;

  // Calls `body(down, across)` for each of this block's tiles.
  template <typename Body>
  __device__ void ForEachTile(Body body) const {
#pragma unroll 1
    for (int index = static_cast<int>(blockIdx.x); index < tiles_down * tiles_across;
         index += static_cast<int>(gridDim.x)) {
      const int band_start = index / tiles_across / kBandTiles * kBandTiles;
      const int band_tiles = min(kBandTiles, tiles_down - band_start);
      const int within = index - band_start * tiles_across;
      body(band_start + within % band_tiles, within / band_tiles);
    }
  }

  int tiles_down;
  int tiles_across;
};

}  // namespace gemmd::sm90
