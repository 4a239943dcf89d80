// Queues a product with a given tile and split of K.
#pragma once

#include "kernels/kernel.h"
#include "kernels/sm80/tiles.h"

namespace gemmd::sm80 {

// Whether the stored rows of a 16-bit matrix are whole 16-byte chunks, on 16-byte boundaries.
inline bool HasWholeChunks(const TensorView& view) {
  constexpr int kElements = 8;
  return view.pitch % kElements == 0 && view.first_column % kElements == 0 &&
         (view.transposed ? view.rows : view.columns) % kElements == 0;
}

// The problem must be one that the kernel for the tile's kind of weights accepts.
absl::Status Launch(const Problem& problem, const LaunchConfig& config, Stream& stream, Workspace& workspace);

}  // namespace gemmd::sm80
