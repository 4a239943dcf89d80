// Chooses between the INT4 kernels, and among their tiles, for more than 64 rows. A pure function.
#pragma once

#include <optional>

#include "kernels/sm90/split_k_config.h"

namespace gemmd::sm90 {

// The persistent kernel's tile of D: this many tiles of 64 channels, by this many rows.
constexpr int kPersistentTiles = 2;
constexpr int kPersistentRows = 256;

// The split-K launch with the least predicted time, or nothing if the persistent kernel's is less.
std::optional<SplitKConfig> ChooseForManyRows(int64_t m, const PackedInt4Layout& layout, DType activations,
                                              int processors);

}  // namespace gemmd::sm90
