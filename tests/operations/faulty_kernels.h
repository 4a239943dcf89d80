// What goes wrong on a GPU, on purpose.
#pragma once

#include <cuda_runtime_api.h>

namespace gemmd {

// An illegal address, which poisons the context.
void LaunchFault(cudaStream_t stream);

void LaunchSpin(cudaStream_t stream, double seconds);

}  // namespace gemmd
