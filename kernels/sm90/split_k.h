// The INT4 kernel for few rows, where the time goes to reading the weights.
#pragma once

#include "kernels/sm90/split_k_config.h"

namespace gemmd::sm90 {

// With `overlap`, the kernel may start, and fetch weights, before the one ahead of it on the stream has
// ended.
absl::Status LaunchSplitK(const Problem& problem, const SplitKConfig& config, bool overlap, Stream& stream,
                          Workspace& workspace);

}  // namespace gemmd::sm90
