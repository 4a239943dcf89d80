// Queues a product with a given tile and split of K.
#pragma once

#include "kernels/kernel.h"
#include "kernels/sm80/tiles.h"

namespace gemmd::sm80 {

// The problem must be one that the kernel for the tile's kind of weights accepts.
absl::Status Launch(const Problem& problem, const LaunchConfig& config, Stream& stream, Workspace& workspace);

}  // namespace gemmd::sm80
