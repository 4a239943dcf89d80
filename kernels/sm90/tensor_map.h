// Descriptors for Hopper's copy engine (TMA).
#pragma once

#include <cuda.h>

#include "absl/status/statusor.h"
#include "kernels/kernel.h"

namespace gemmd::sm90 {

// Whether the matrix is row-major, with every row on a 16-byte boundary.
bool FitsCopyEngine(const TensorView& view);

// Describes such a matrix as boxes of `box_rows` rows and 128 bytes, swizzled as WGMMA reads them.
absl::StatusOr<CUtensorMap> DescribeBoxes(const TensorView& view, int box_rows);

// The same for A. First queues a copy
// of A if the engine cannot read it where it is, or if the INT4 weight has its columns in another order.
absl::StatusOr<CUtensorMap> MapActivations(const Problem& problem, int box_rows, Stream& stream,
                                           Workspace& workspace);

}  // namespace gemmd::sm90
