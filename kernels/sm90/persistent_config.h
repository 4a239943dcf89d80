// How the persistent kernel covers a problem.
#pragma once

#include <cstdint>

#include "tensor/portability.h"

namespace gemmd::sm90 {

// A block's tile of D has this many columns, and one strip of rows or two. A tall tile does twice the
// arithmetic on each weight that it loads and converts. Short ones spread a small product over more
// multiprocessors.
constexpr int kBlockChannels = 128;
constexpr int kStripRows = 128;
// Tiles go this far down D before they go across.
constexpr int kBandTiles = 8;

// Each block takes whole tiles in turn. If the last wave would leave many idle, each of its tiles goes to a
// cluster of `ranges` blocks, which split K.
struct PersistentConfig {
  int clusters = 1;
  int ranges = 1;           // 1 to 5, or 8.
  int64_t split_tiles = 0;  // At most `clusters`, and even if `paired`.
  bool paired =
      false;         // Clusters of two take whole tiles side by side, and share the loading of activations.
  bool tall = true;  // Even then, an odd last strip has short tiles.
};

struct TileGrid {
  TileGrid(int64_t m, int64_t n, const PersistentConfig& config)
      : strips(CeilDiv(m, kStripRows)),
        height(config.tall && strips > 1 ? 2 : 1),
        across(RoundUp(CeilDiv(n, kBlockChannels), config.paired ? 2 : 1)) {}

  int64_t full_tiles() const { return strips / height * across; }
  int64_t tiles() const { return CeilDiv(strips, height) * across; }

  int64_t strips;
  int height;  // A full tile's, in strips.
  int64_t across;
};

}  // namespace gemmd::sm90
