// Puts activations' columns in an act-order weight's own order.
#include "kernels/device/cuda_status.h"
#include "kernels/ops/int4_reader.cuh"
#include "kernels/ops/ops.h"

namespace gemmd {
namespace {

constexpr int kThreads = 512;
constexpr int kWindowBytes = 16 * 1024;
constexpr int kTogether = 8;

// Scattered writes are slow in global memory. So a block scatters one window of a row in shared memory, and
// writes that out whole.
template <typename Bits>
__global__ void __launch_bounds__(kThreads)
    ArrangeKernel(Strided from, Int4Reader weight, int columns, Strided to) {
  constexpr int kWindow = kWindowBytes / sizeof(Bits);
  __shared__ uint4 words[kWindowBytes / sizeof(uint4)];
  const auto thread = static_cast<int>(threadIdx.x);
  const int first = static_cast<int>(blockIdx.y) * kWindow;
  const auto word_count =
      static_cast<int>(min(int64_t{kWindow}, to.row_stride - first) * sizeof(Bits) / sizeof(uint4));
  if (thread < 2 && thread < word_count) words[word_count - 1 - thread] = {};  // The row's padding.
  __syncthreads();

  const Bits* row = static_cast<const Bits*>(from.data) + from.Index(0, blockIdx.x, 0);
  for (int start = thread; start < columns; start += kTogether * kThreads) {
    Bits values[kTogether];
    unsigned places[kTogether];
#pragma unroll
    for (int i = 0; i < kTogether; ++i) {
      const int column = start + i * kThreads;
      places[i] = column < columns ? static_cast<unsigned>(weight.Position(column) - first) : kWindow;
      values[i] = column < columns ? row[column * from.column_stride] : 0;
    }
#pragma unroll
    for (int i = 0; i < kTogether; ++i) {
      if (places[i] < kWindow) reinterpret_cast<Bits*>(words)[places[i]] = values[i];
    }
  }
  __syncthreads();

  auto* window = reinterpret_cast<uint4*>(static_cast<Bits*>(to.data) + to.Index(0, blockIdx.x, first));
  for (int i = thread; i < word_count; i += kThreads) window[i] = words[i];
}

}  // namespace

absl::Status ArrangeForInt4(Stream& stream, const TensorView& from, const TensorView& weight,
                            const TensorView& to) {
  const dim3 blocks(from.rows, CeilDiv(ByteCount(to.dtype, to.pitch), kWindowBytes));
  const auto kernel = Bits(from.dtype) == 8 ? ArrangeKernel<uint8_t> : ArrangeKernel<uint16_t>;
  kernel<<<blocks, kThreads, 0, stream.ForLaunch()>>>(Strided::Of(from), Int4Reader(weight),
                                                      static_cast<int>(from.columns), Strided::Of(to));
  return CudaStatus(cudaGetLastError(), "launching the reordering of columns");
}

}  // namespace gemmd
