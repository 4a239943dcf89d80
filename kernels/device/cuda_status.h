// CUDA errors as statuses.
#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "absl/status/status.h"

namespace gemmd {

// UNAVAILABLE if the error has poisoned the context, so that nothing more can run in this process.
absl::Status CudaStatus(cudaError_t error, std::string_view doing);

}  // namespace gemmd
