// The plain product on Blackwell's tensor cores.
#pragma once

#include "absl/status/status.h"
#include "kernels/device/device.h"
#include "tensor/view.h"

namespace gemmd::sm100 {

// What a pair of SMs computes at a time: the largest tile of one tcgen05.mma.
constexpr int kTileSide = 256;
// The copy engine needs every row to start on a multiple of this, and CUTLASS needs it to end on one too.
constexpr int kRowAlignmentBytes = 16;

// Queues sums = a·weightᵀ, ignoring scales. `a` (M×K) and `weight` (N×K) are both BF16 or both E4M3, and
// `sums` is FP32. Each is one row-major matrix with aligned rows, and is not empty.
//
// Defined only in a build with GEMMD_SM100.
absl::Status LaunchSums(Stream& stream, const TensorView& a, const TensorView& weight,
                        const TensorView& sums);

}  // namespace gemmd::sm100
