// The block tiles that are instantiated, with their times.
#pragma once

#include <array>
#include <cstdint>

namespace gemmd::sm80 {

enum class WeightKind : uint8_t { kDense, kInt4 };

// An MMA multiplies a strip of 16 channels by an octet of rows, over 16 of K.
constexpr int kStripChannels = 16;
constexpr int kOctetRows = 8;
constexpr int kMmaK = 16;

// K is split only between units. So the order of a sum does not depend on the tile.
constexpr int kUnitK = 128;

// In nanoseconds on an H100.
struct TileTimes {
  int resident;   // The blocks that a multiprocessor holds.
  double block;   // To fill the ring and store the sums.
  double alone;   // For each unit, if the block has the multiprocessor to itself.
  double shared;  // What each further block adds to that.
};

struct Tile {
  WeightKind weights;
  int channels;
  int rows;
  int channel_warps;
  int row_warps;
  int step_k;  // What one stage holds.
  int stages;
  TileTimes times;
};

// Each kind of weights has a tile for few rows, whose deep ring keeps memory busy, and one for many. A dense
// ring of 96 KiB is the most that Ada holds. An INT4 warp also keeps its group's sums, so it has registers
// for only half of a dense warp's 64×64.
constexpr std::array kTiles = {
    Tile{WeightKind::kDense, 64, 64, 2, 2, 64, 6, {2, 2030, 351, 468}},
    Tile{WeightKind::kDense, 128, 128, 2, 2, 64, 3, {2, 4680, 1006, 1060}},
    Tile{WeightKind::kInt4, 64, 16, 4, 1, 128, 5, {4, 1800, 278, 130}},
    Tile{WeightKind::kInt4, 128, 64, 4, 1, 128, 3, {2, 2780, 779, 572}},
};

struct LaunchConfig {
  int tile = 0;    // In kTiles.
  int ranges = 1;  // Of K. Each has blocks of its own.
};

}  // namespace gemmd::sm80
