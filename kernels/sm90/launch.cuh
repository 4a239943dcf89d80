// Launches a kernel whose parameters are its arguments and the activations' descriptor.
#pragma once

#include <cuda.h>

#include <array>

#include "absl/status/status_macros.h"
#include "kernels/device/cuda_status.h"
#include "kernels/device/device.h"
#include "kernels/sm90/limits.h"

namespace gemmd::sm90 {

struct Grid {
  dim3 blocks;
  int cluster_blocks;
  int threads;
  int shared_bytes;
  bool overlap;  // It may start before the kernel ahead of it ends, and waits for that one itself.
};

template <typename Arguments>
using Launcher = absl::Status (*)(const Grid&, const Arguments&, const CUtensorMap&, Stream&);

template <auto kKernel, typename Arguments>
absl::Status Launch(const Grid& grid, const Arguments& arguments, const CUtensorMap& activations,
                    Stream& stream) {
  std::array<cudaLaunchAttribute, 2> attributes = {
      {{.id = cudaLaunchAttributeClusterDimension},
       {.id = cudaLaunchAttributeProgrammaticStreamSerialization}}};
  attributes[0].val.clusterDim = {static_cast<unsigned>(grid.cluster_blocks), 1, 1};
  attributes[1].val.programmaticStreamSerializationAllowed = grid.overlap ? 1 : 0;
  const cudaLaunchConfig_t launch{.gridDim = grid.blocks,
                                  .blockDim = dim3(grid.threads),
                                  .dynamicSmemBytes = static_cast<size_t>(grid.shared_bytes),
                                  .stream = stream.ForLaunch(),
                                  .attrs = attributes.data(),
                                  .numAttrs = attributes.size()};
  static const cudaError_t allowed =
      cudaFuncSetAttribute(kKernel, cudaFuncAttributeMaxDynamicSharedMemorySize, SharedBytesFor(1));
  ABSL_RETURN_IF_ERROR(CudaStatus(allowed, "reserving shared memory"));
  return CudaStatus(cudaLaunchKernelEx(&launch, kKernel, arguments, activations), "launching an INT4 kernel");
}

}  // namespace gemmd::sm90
