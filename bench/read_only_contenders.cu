#include "bench/contender.h"
#include "kernels/device/cuda_status.h"

namespace gemmd::bench {
namespace {

constexpr int kThreads = 512;

__global__ void __launch_bounds__(kThreads) ReadOnly(const uint4* words, int64_t count, uint32_t* sink) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
  uint32_t digest = 0;
#pragma unroll 8
  for (int64_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += gridDim.x * kThreads) {
    const uint4 word = __ldcs(words + i);
    digest ^= word.x ^ word.y ^ word.z ^ word.w;
  }
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  if (digest == 0x9e3779b9) *sink = digest;  // Almost never, but the compiler must keep the loads.
}

}  // namespace

Contenders ReadOnlyContenders(const Workload& workload) {
  std::vector<Contender> contenders;
  for (bool overlap : {false, true}) {
    Contender& contender =
        contenders.emplace_back(OnOwnWeight(workload, overlap ? "read_only_overlapped" : "read_only"));
    contender.writes_result = false;
    for (int blocks_each : {1, 2, 4}) {
      contender.variants.emplace_back([=, &workload, bytes = contender.weight_bytes](std::byte* weights) {
        cudaLaunchAttribute attribute{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
        attribute.val.programmaticStreamSerializationAllowed = overlap ? 1 : 0;
        const cudaLaunchConfig_t launch{
            .gridDim = dim3(blocks_each * workload.gpu().device.info().processors),
            .blockDim = dim3(kThreads),
            .stream = workload.gpu().stream.ForLaunch(),
            .attrs = &attribute,
            .numAttrs = 1};
        return CudaStatus(cudaLaunchKernelEx(&launch, ReadOnly, reinterpret_cast<const uint4*>(weights),
                                             bytes / int64_t{sizeof(uint4)},
                                             static_cast<uint32_t*>(workload.result().view().data)),
                          "launching the read-only kernel");
      });
    }
  }
  return contenders;
}

}  // namespace gemmd::bench
