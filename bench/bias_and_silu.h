// The second kernel that a library without this epilogue needs.
#pragma once

#include "kernels/device/device.h"
#include "tensor/view.h"

namespace gemmd::bench {

// In place, on a BF16 matrix whose rows are a multiple of eight long. Other matrices get UNIMPLEMENTED.
absl::Status AddBiasAndSilu(Stream& stream, const TensorView& matrix, const float* bias);

}  // namespace gemmd::bench
