// Hopper's kernel for dense weights of 8 or 16 bits.
#pragma once

#include <memory>

#include "kernels/kernel.h"

namespace gemmd::sm90 {

// BF16, FP16 or FP8, the same for both operands. For `overlap`, see LaunchContext.
std::unique_ptr<Kernel> MakeDenseKernel(const DeviceInfo& device, bool overlap = true);

}  // namespace gemmd::sm90
