// Hopper's kernel for FP32.
#pragma once

#include <memory>

#include "kernels/kernel.h"

namespace gemmd::sm90 {

// FP32 on the tensor cores. Operands that cannot be split exactly go to `fallback`.
std::unique_ptr<Kernel> MakeFloat32Kernel(const DeviceInfo& device, std::unique_ptr<Kernel> fallback);

}  // namespace gemmd::sm90
