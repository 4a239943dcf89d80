#include <cuda_bf16.h>

#include "bench/bias_and_silu.h"
#include "kernels/device/cuda_status.h"

namespace gemmd::bench {
namespace {

constexpr int kThreads = 128;
constexpr int kCount = 8;

template <typename T>
struct alignas(16) Pack {
  T values[kCount];
};

__global__ void __launch_bounds__(kThreads)
    BiasAndSilu(Pack<__nv_bfloat16>* matrix, const Pack<float>* biases, int packs) {
  const int column = static_cast<int>(blockIdx.y * kThreads + threadIdx.x);
  if (column >= packs) return;
  Pack<__nv_bfloat16>& place = matrix[int64_t{blockIdx.x} * packs + column];
  Pack<__nv_bfloat16> pack = place;
  const Pack<float> bias = biases[column];
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const float x = static_cast<float>(pack.values[i]) + bias.values[i];
    pack.values[i] = __fdividef(x, 1 + __expf(-x));
  }
  place = pack;
}

}  // namespace

absl::Status AddBiasAndSilu(Stream& stream, const TensorView& matrix, const float* bias) {
  if (matrix.dtype != DType::kBFloat16 || matrix.columns % kCount != 0)
    return absl::UnimplementedError("this result has no second kernel");
  const auto packs = static_cast<int>(matrix.columns / kCount);
  BiasAndSilu<<<dim3(matrix.rows, CeilDiv(packs, kThreads)), kThreads, 0, stream.ForLaunch()>>>(
      static_cast<Pack<__nv_bfloat16>*>(matrix.data), reinterpret_cast<const Pack<float>*>(bias), packs);
  return CudaStatus(cudaGetLastError(), "launching bias and SiLU");
}

}  // namespace gemmd::bench
