// The kernels and their instantiations: each tile for BF16 and FP16, and each dense one for N×K and K×N.
#include <algorithm>
#include <array>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/device/cuda_status.h"
#include "kernels/mma/operands.h"
#include "kernels/sm80/dense_weights.cuh"
#include "kernels/sm80/destination.cuh"
#include "kernels/sm80/int4_weights.cuh"
#include "kernels/sm80/launch.h"

namespace gemmd::sm80 {
namespace {

constexpr int kMostSharedBytes = 99 * kKiB;  // For a block on Ada, and on Ampere below the A100.
constexpr int kAddingWarps = 4;

// Hands a warp's sums over one piece at a time, in a real loop. Unrolled, the epilogue's code would be many
// times the main loop's, and on larger pieces it would spill.
template <typename Tiling>
__device__ void Deliver(const typename Tiling::WarpSums& sums, const Work& work,
                        const Destination& destination) {
  constexpr int kPieceRows = std::min(Tiling::kWarpRows, 32);
  constexpr int kStripPieces = Tiling::kWarpRows / kPieceRows;
  constexpr int kPieces = Tiling::kStrips * kStripPieces;
  constexpr int kCount = Sums<kPieceRows>::kCount;
#pragma unroll 1
  for (int index = 0; index < kPieces; ++index) {
    Sums<kPieceRows> piece{};
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {  // Registers take no variable index.
      if (i != index) continue;
#pragma unroll
      for (int j = 0; j < kCount; ++j)
        piece.values[j] = sums[i / kStripPieces].values[i % kStripPieces * kCount + j];
    }
    destination.Take(
        piece, blockIdx.y, work.first_row + Tiling::WarpRow() + index % kStripPieces * kPieceRows,
        work.first_channel + Tiling::WarpChannel() + index / kStripPieces * Tiling::kStripStride);
  }
}

// Computes Dᵀ = W·Aᵀ, so that few rows waste little of an MMA.
template <typename Tiling, typename Weights>
__global__ void __launch_bounds__(Tiling::kThreads)
    MultiplyKernel(const Matrix a, const __grid_constant__ typename Weights::Source b, int k,
                   const __grid_constant__ Destination destination) {
  extern __shared__ __align__(128) std::byte stages[];
  const Work work = Tiling::BlockWork(destination.rows(), destination.columns(), k);
  Activations<Tiling> activations(a, destination.rows(), work);
  Weights weights(b, destination.columns(), work);
  typename Weights::Ring ring(SharedAddress(stages), activations, weights);
  typename Tiling::WarpSums sums = {};
  weights.Accumulate(ring, (work.end_k - work.first_k + Tiling::kStepK - 1) / Tiling::kStepK, sums);
  ring.Drain();
  Deliver<Tiling>(sums, work, destination);
}

__global__ void AddRangesKernel(const __grid_constant__ Destination destination, int ranges) {
  destination.AddRanges(ranges, int64_t{blockIdx.x} * kAddingWarps + threadIdx.x / kWarpThreads);
}

struct Call {
  const Problem& problem;
  const TensorView& a;  // The problem's, or a copy.
  const Destination& destination;
  int ranges;
  cudaStream_t stream;
};

template <typename Tiling, typename Weights>
absl::Status LaunchWeights(const Call& call) {
  constexpr int kSharedBytes = Weights::Ring::kBytes;
  static_assert(kSharedBytes <= kMostSharedBytes);
  static const cudaError_t allowed = cudaFuncSetAttribute(
      MultiplyKernel<Tiling, Weights>, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
  ABSL_RETURN_IF_ERROR(CudaStatus(allowed, "reserving shared memory"));
  const Problem& problem = call.problem;
  const dim3 grid = Tiling::Grid(problem.m(), problem.n(), call.ranges);
  MultiplyKernel<Tiling, Weights><<<grid, Tiling::kThreads, kSharedBytes, call.stream>>>(
      Matrix(call.a), typename Weights::Source(problem.b), static_cast<int>(problem.k()), call.destination);
  return CudaStatus(cudaGetLastError(), "launching an Ampere kernel");
}

template <typename Element, int kIndex>
absl::Status LaunchTile(const Call& call) {
  using T = Tiling<kIndex>;
  if constexpr (kTiles[kIndex].weights == WeightKind::kInt4) {
    return LaunchWeights<T, Int4Weights<Element, T>>(call);
  } else {
    return call.problem.b.transposed ? LaunchWeights<T, DenseWeights<Element, T, false>>(call)
                                     : LaunchWeights<T, DenseWeights<Element, T, true>>(call);
  }
}

template <typename Element, int... kIndex>
absl::Status LaunchElement(const Call& call, int tile, std::integer_sequence<int, kIndex...> /*tiles*/) {
  return std::array{LaunchTile<Element, kIndex>...}[tile](call);
}

}  // namespace

absl::Status Launch(const Problem& problem, const LaunchConfig& config, Stream& stream,
                    Workspace& workspace) {
  ABSL_ASSIGN_OR_RETURN(const TensorView a,
                        ReadableActivations(problem, /*zero_padding=*/true, stream, workspace));
  std::byte* partial_sums = nullptr;
  if (config.ranges > 1) {
    ABSL_ASSIGN_OR_RETURN(partial_sums, workspace.Take(Destination::WorkspaceBytes(problem, config.ranges)));
  }
  const Destination destination(problem, partial_sums);
  const Call call{problem, a, destination, config.ranges, stream.ForLaunch()};
  constexpr std::make_integer_sequence<int, kTiles.size()> kAllTiles;
  ABSL_RETURN_IF_ERROR(a.dtype == DType::kBFloat16 ? LaunchElement<Bf16>(call, config.tile, kAllTiles)
                                                   : LaunchElement<Fp16>(call, config.tile, kAllTiles));
  if (config.ranges == 1) return absl::OkStatus();
  const auto blocks = static_cast<unsigned>(CeilDiv(Destination::Patches(problem), kAddingWarps));
  AddRangesKernel<<<blocks, kAddingWarps * kWarpThreads, 0, call.stream>>>(destination, config.ranges);
  return CudaStatus(cudaGetLastError(), "launching the sum of K's ranges");
}

}  // namespace gemmd::sm80
