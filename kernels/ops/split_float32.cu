// Splits FP32 into BF16 pieces for the tensor cores.
#include <cuda_bf16.h>

#include "kernels/device/cuda_status.h"
#include "kernels/ops/ops.h"

namespace gemmd {
namespace {

constexpr int kThreads = 256;
// Scaled, two such values and a sum of 2^24 of their products stay finite.
constexpr float kLimit = 0x1p35F;

// A block takes a square, which it reads along whichever way is contiguous.
__global__ void __launch_bounds__(kThreads)
    SplitKernel(Strided from, int rows, int columns, __nv_bfloat162* to, bool* out_of_range) {
  __shared__ float square[kPieceRun][kPieceRun + 1];
  const int runs = (columns + kPieceRun - 1) / kPieceRun;
  const int first_row = static_cast<int>(blockIdx.x) / runs * kPieceRun;
  const int run = static_cast<int>(blockIdx.x) % runs;
  const auto thread = static_cast<int>(threadIdx.x);
#pragma unroll
  for (int i = 0; i < kPieceRun * kPieceRun; i += kThreads) {
    const int along = thread % kPieceRun;
    const int across = (i + thread) / kPieceRun;
    const int row = from.column_stride == 1 ? across : along;
    const int column = from.column_stride == 1 ? along : across;
    const bool inside = first_row + row < rows && run * kPieceRun + column < columns;
    square[row][column] = inside ? __ldcs(static_cast<const float*>(from.data) +
                                          from.Index(0, first_row + row, run * kPieceRun + column))
                                 : 0;
  }
  __syncthreads();

  constexpr int kPairs = kPieceRun / 2;
  const int pair = thread % kPairs;
  for (int row = thread / kPairs; row < kPieceRun && first_row + row < rows; row += kThreads / kPairs) {
    float2 rest = {square[row][2 * pair], square[row][2 * pair + 1]};
    if (!(fabsf(rest.x) < kLimit && fabsf(rest.y) < kLimit)) *out_of_range = true;
    rest = {rest.x * kPieceScale, rest.y * kPieceScale};
    __nv_bfloat162* pieces = to + (int64_t{first_row + row} * runs + run) * kFloat32Pieces * kPairs + pair;
#pragma unroll
    for (int piece = 0; piece < kFloat32Pieces; ++piece) {
      const __nv_bfloat162 rounded = __float22bfloat162_rn(rest);
      pieces[piece * kPairs] = rounded;
      rest = {rest.x - __low2float(rounded), rest.y - __high2float(rounded)};
    }
  }
}

}  // namespace

absl::Status SplitFloat32(Stream& stream, const TensorView& from, const TensorView& to, bool* out_of_range) {
  const int64_t squares = CeilDiv(from.rows, kPieceRun) * CeilDiv(from.columns, kPieceRun);
  SplitKernel<<<squares, kThreads, 0, stream.ForLaunch()>>>(
      Strided::Of(from), static_cast<int>(from.rows), static_cast<int>(from.columns),
      static_cast<__nv_bfloat162*>(to.data), out_of_range);
  return CudaStatus(cudaGetLastError(), "launching the FP32 splitter");
}

}  // namespace gemmd
