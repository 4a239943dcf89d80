// Our Hopper kernels for INT4 weights, as the registry sees them.
#pragma once

#include <memory>

#include "kernels/kernel.h"

namespace gemmd::sm90 {

enum class Int4Activations : uint8_t {
  kFloat8,   // W4A8: E4M3.
  kFloat16,  // W4A16: BF16 or FP16.
};

// Without `overlap`, a launch waits for the kernel before it to end. Only the benchmark wants that.
std::unique_ptr<Kernel> MakeInt4Kernel(const DeviceInfo& device, Int4Activations activations,
                                       bool overlap = true);

}  // namespace gemmd::sm90
