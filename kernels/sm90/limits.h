// What one Hopper multiprocessor holds.
#pragma once

#include "kernels/mma/shape.h"

namespace gemmd::sm90 {

// Operands lie in shared memory in boxes with rows of this many bytes.
constexpr int kSwizzleBytes = 128;

// The shared memory that each of `blocks` resident blocks can have. The system takes 1 KiB for each.
constexpr int SharedBytesFor(int blocks) { return (228 / blocks - 1) * 1024; }

// How many warps of `registers` registers a thread fit. Each of four schedulers has its own file.
constexpr int WarpsThatFit(int registers) { return 4 * (512 / registers); }

}  // namespace gemmd::sm90
