// Our kernels for Ampere, Ada and anything later, as the registry sees them.
#pragma once

#include <memory>

#include "kernels/kernel.h"
#include "kernels/sm80/tiles.h"

namespace gemmd::sm80 {

// BF16 or FP16 activations, on weights of the same type or on INT4.
std::unique_ptr<Kernel> MakeMmaKernel(const DeviceInfo& device, WeightKind weights);

}  // namespace gemmd::sm80
