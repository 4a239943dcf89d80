// Deals the tiles of D out to a grid's blocks, which stay resident and take one after another.
#pragma once

#include "cute/arch/cluster_sm90.hpp"
#include "cutlass/fast_math.h"
#include "kernels/sm90/persistent_config.h"

namespace gemmd::sm90 {

// A block's share of a tile.
struct Tile {
  int first_row;
  int strips;  // 1 or 2.
  int across;  // In tiles.
  int range;   // Of `ranges`.
  int ranges;
  int first_step;  // A step of K fills one stage.
  int steps;
};

class TileScheduler {
 public:
  TileScheduler(const TileGrid& grid, int steps, const PersistentConfig& config)
      : height_(grid.height),
        full_tiles_(static_cast<int>(grid.full_tiles())),
        whole_tiles_(static_cast<int>(grid.tiles() - config.split_tiles)),
        split_tiles_(static_cast<int>(config.split_tiles)),
        odd_strip_(static_cast<int>(grid.strips - 1)),
        steps_(steps),
        paired_(int{config.paired}),
        clusters_(config.clusters),
        blocks_(config.clusters * config.ranges),
        waves_(whole_tiles_ / blocks_),
        ranges_(config.ranges),
        band_(static_cast<int>(kBandTiles * grid.across)),
        last_band_height_(static_cast<int>(std::max<int64_t>(grid.strips / height_ % kBandTiles, 1))) {}

  __device__ int ranges() const { return ranges_.divisor; }
  __device__ bool is_one_band() const { return whole_tiles_ + split_tiles_ <= band_.divisor; }
  __device__ bool ends_split() const { return Backwards(cluster(), clusters_) < split_tiles_; }
  __device__ int turns() const { return waves_ + int{WholeIndex(waves_) < whole_tiles_} + int{ends_split()}; }

  // Full tiles go down a band before they go across, so that those in flight share their operands in L2. Any
  // odd strip comes after them.
  __device__ Tile operator[](int turn) const {
    Tile tile{.strips = height_, .ranges = 1, .steps = steps_};
    int index = WholeIndex(turn);
    if (index >= whole_tiles_) {
      index = whole_tiles_ + Backwards(cluster(), clusters_);
      tile.range = static_cast<int>(cute::block_rank_in_cluster());
      tile.ranges = ranges();
      tile.first_step = ranges_.div(steps_ * tile.range);
      tile.steps = ranges_.div(steps_ * (tile.range + 1)) - tile.first_step;
    }
    int within;
    const int band = band_.divmod(within, index);
    const int side = within & paired_;
    within >>= paired_;
    int down = within % kBandTiles;
    tile.across = within / kBandTiles;
    if ((band + 1) * band_.divisor > full_tiles_) tile.across = last_band_height_.divmod(down, within);
    tile.across = (tile.across << paired_) + side;
    tile.first_row = (band * kBandTiles + down) * height_ * kStripRows;
    if (index >= full_tiles_) {
      tile.first_row = odd_strip_ * kStripRows;
      tile.strips = 1;
      tile.across = index - full_tiles_;
    }
    return tile;
  }

 private:
  __device__ static int cluster() { return static_cast<int>(cute::cluster_id_in_grid().x); }

  // What is left after the full waves is dealt from the other end, where any short tiles went.
  __device__ static int Backwards(int index, int count) { return count - 1 - index; }
  __device__ int WholeIndex(int turn) const {
    const auto block = static_cast<int>(blockIdx.x);
    return turn * blocks_ + (turn < waves_ ? block : Backwards(block, blocks_));
  }

  int height_;
  int full_tiles_;
  int whole_tiles_;
  int split_tiles_;
  int odd_strip_;
  int steps_;
  int paired_;
  int clusters_;
  int blocks_;
  int waves_;  // In which every block has a whole tile.
  cutlass::FastDivmod ranges_;
  cutlass::FastDivmod band_;  // In tiles.
  cutlass::FastDivmod last_band_height_;
};

}  // namespace gemmd::sm90
