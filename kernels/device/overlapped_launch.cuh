// Launches small kernels that run beside the start or the end of a product.
#pragma once

#include <string_view>

#include "kernels/device/cuda_status.h"

namespace gemmd {

// Returns once the kernel ahead on the stream has ended, and its writes can be read.
__device__ inline void AwaitPreviousKernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

// Lets the next kernel on the stream start, if it waits for this one by itself.
__device__ inline void ReleaseNextKernel() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

struct SmallLaunch {
  int64_t blocks;
  int64_t threads;
  cudaStream_t stream;
  bool early;  // It may start before the kernel ahead has ended, and so must call AwaitPreviousKernel().
};

template <auto kKernel, typename... Arguments>
absl::Status LaunchSmall(const SmallLaunch& small, std::string_view doing, const Arguments&... arguments) {
  // Only the code for Hopper and later waits by itself.
  static const bool can_wait = [] {
    // Kernels share a multiprocessor only if they divide its memory in the same way.
    cudaFuncSetAttribute(kKernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                         cudaSharedmemCarveoutMaxShared);
    cudaFuncAttributes attributes{};
    return cudaFuncGetAttributes(&attributes, kKernel) == cudaSuccess && attributes.ptxVersion >= 90;
  }();
  cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t launch{.gridDim = dim3(small.blocks),
                                  .blockDim = dim3(small.threads),
                                  .stream = small.stream,
                                  .attrs = &overlap,
                                  .numAttrs = small.early && can_wait ? 1U : 0U};
  return CudaStatus(cudaLaunchKernelEx(&launch, kKernel, arguments...), doing);
}

}  // namespace gemmd
