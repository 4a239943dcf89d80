// Where and how a kernel is queued.
#pragma once

#include "kernels/device/buffer_pool.h"
#include "kernels/device/device.h"

namespace gemmd::sm90 {

struct LaunchContext {
  Stream& stream;
  Workspace& workspace;
  // The kernel may start, and fetch weights, before the one ahead of it on the stream has ended.
  bool overlap = true;
};

}  // namespace gemmd::sm90
