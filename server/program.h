// gemmd, from its command line to its exit status.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "kernels/kernel.h"

namespace gemmd {

// Serves until SIGTERM or SIGINT. A test program may add kernels of its own.
int RunServer(int argc, char** argv,
              std::function<std::vector<std::unique_ptr<Kernel>>()> more_kernels = nullptr);

}  // namespace gemmd
