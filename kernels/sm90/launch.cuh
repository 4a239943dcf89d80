// Launches a kernel whose only parameter is a struct of arguments.
#pragma once

#include <array>

#include "absl/status/status_macros.h"
#include "kernels/device/cuda_status.h"
#include "kernels/sm90/launch_context.h"
#include "kernels/sm90/limits.h"

namespace gemmd::sm90 {

struct Grid {
  dim3 blocks;
  int cluster_blocks;
  int threads;
  int shared_bytes;
};

template <auto kKernel, typename Arguments>
absl::Status Launch(const Grid& grid, const Arguments& arguments, const LaunchContext& context) {
  std::array<cudaLaunchAttribute, 2> attributes = {
      {{.id = cudaLaunchAttributeClusterDimension},
       {.id = cudaLaunchAttributeProgrammaticStreamSerialization}}};
  attributes[0].val.clusterDim = {static_cast<unsigned>(grid.cluster_blocks), 1, 1};
  attributes[1].val.programmaticStreamSerializationAllowed = context.overlap ? 1 : 0;
  const cudaLaunchConfig_t launch{.gridDim = grid.blocks,
                                  .blockDim = dim3(grid.threads),
                                  .dynamicSmemBytes = static_cast<size_t>(grid.shared_bytes),
                                  .stream = context.stream.ForLaunch(),
                                  .attrs = attributes.data(),
                                  .numAttrs = attributes.size()};
  static const cudaError_t allowed =
      cudaFuncSetAttribute(kKernel, cudaFuncAttributeMaxDynamicSharedMemorySize, SharedBytesFor(1));
  ABSL_RETURN_IF_ERROR(CudaStatus(allowed, "reserving shared memory"));
  return CudaStatus(cudaLaunchKernelEx(&launch, kKernel, arguments), "launching a Hopper kernel");
}

}  // namespace gemmd::sm90
