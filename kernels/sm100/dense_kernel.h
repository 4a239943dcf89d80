// Our Blackwell kernel for BF16 and FP8 weights, as the registry sees it.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/kernel.h"
#include "kernels/sm100/sums.h"

namespace gemmd::sm100 {

// `launch` is LaunchSums, or in tests a stand-in that needs no GPU. The FP32 sums wait for the epilogue in a
// panel of at most `panel_tiles` squared tiles: by default 64 MiB, with more tiles than a GPU has SM pairs.
std::unique_ptr<Kernel> MakeDenseKernel(decltype(&LaunchSums) launch, int64_t panel_tiles = 16);

}  // namespace gemmd::sm100
