// Descriptors for Hopper's copy engine (TMA).
#pragma once

#include <cuda.h>

#include "absl/status/statusor.h"
#include "kernels/kernel.h"

namespace gemmd::sm90 {

// Describes a row-major matrix with aligned rows as boxes of `box_rows` rows and 128 bytes, swizzled as WGMMA
// reads them.
absl::StatusOr<CUtensorMap> DescribeBoxes(const TensorView& view, int box_rows);

// The same for ReadableActivations.
absl::StatusOr<CUtensorMap> MapActivations(const Problem& problem, int box_rows, Stream& stream,
                                           Workspace& workspace);

}  // namespace gemmd::sm90
