// Descriptors for Hopper's copy engine (TMA).
#pragma once

#include <cuda.h>

#include "absl/status/statusor.h"
#include "tensor/view.h"

namespace gemmd::sm90 {

// Describes a row-major matrix with aligned rows as boxes of `box_rows` rows and 128 bytes, swizzled as WGMMA
// reads them.
absl::StatusOr<CUtensorMap> DescribeBoxes(const TensorView& view, int box_rows);

}  // namespace gemmd::sm90
