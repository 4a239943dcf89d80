// What one Hopper multiprocessor holds.
#pragma once

namespace gemmd::sm90 {

constexpr int kWarpThreads = 32;
constexpr int kWarpgroupWarps = 4;
constexpr int kWarpgroupThreads = kWarpgroupWarps * kWarpThreads;

// An MMA takes 64 channels of a weight: one tile. Operands lie in shared memory in boxes with rows of 128
// bytes.
constexpr int kTileChannels = 64;
constexpr int kSwizzleBytes = 128;

// The shared memory that each of `blocks` resident blocks can have. The system takes 1 KiB for each.
constexpr int SharedBytesFor(int blocks) { return (228 / blocks - 1) * 1024; }

// How many warps of `registers` registers a thread fit. Each of four schedulers has its own file.
constexpr int WarpsThatFit(int registers) { return 4 * (512 / registers); }

}  // namespace gemmd::sm90
