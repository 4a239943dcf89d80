// How the tensor-core kernels divide their work, on every generation.
#pragma once

namespace gemmd {

constexpr int kWarpThreads = 32;
constexpr int kWarpgroupWarps = 4;
constexpr int kWarpgroupThreads = kWarpgroupWarps * kWarpThreads;

// Four warps take a tile of a weight, with 16 channels each.
constexpr int kTileChannels = 64;

// Up to this many rows are summed in an order that does not depend on their number, so requests can merge.
constexpr int kMergeRows = 64;
// Such a plan predicts the time for this many, so that the choice of kernel does not depend on it either.
constexpr int kTypicalRows = 16;

}  // namespace gemmd
