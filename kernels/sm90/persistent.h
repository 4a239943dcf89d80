// The INT4 kernel for many rows, where the time goes to the tensor cores.
#pragma once

#include "kernels/sm90/many_rows.h"

namespace gemmd::sm90 {

// At most `blocks` blocks share the tiles. For `overlap`, see LaunchSplitK.
absl::Status LaunchPersistent(const Problem& problem, int blocks, bool overlap, Stream& stream,
                              Workspace& workspace);

}  // namespace gemmd::sm90
