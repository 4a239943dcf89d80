// The kernel for few rows, where the time goes to reading the weights.
//
// It computes Dᵀ = W·Aᵀ. WGMMA takes only its first operand from registers, and that is where INT4 is
// widened; the swap also lets the MMA be as narrow as A. K is split across a cluster's blocks and a block's
// warpgroups, so that even a small weight keeps every multiprocessor reading.
//
// A launch lasts a few microseconds, and a lone warp takes several cycles over each instruction. So the code
// before the first request and after the last MMA is kept short, and free of divisions and global loads.
#pragma once

#include <bit>

#include "kernels/mma/output.cuh"
#include "kernels/sm90/activation_source.cuh"
#include "kernels/sm90/cluster_sum.cuh"
#include "kernels/sm90/launch.cuh"
#include "kernels/sm90/stage_ring.cuh"

namespace gemmd::sm90 {
namespace split_k {

template <typename Source>
struct Arguments {
  ActivationSource activations;
  Source weights;
  int range_starts[kMostRanges + 1];  // In steps.
  int tiles;
  int lanes_log2;
  SplitKConfig config;
  SplitKMemory memory;
  Output output;
  int octets;
};

// A block's share of the problem. A stage holds one step for each lane of each tile.
struct Share {
  template <typename Source>
  __device__ explicit Share(const Arguments<Source>& arguments)
      : rank(static_cast<int>(cute::block_rank_in_cluster())),
        first_tile(static_cast<int>(cute::cluster_id_in_grid().x) * arguments.config.tiles),
        tiles(min(arguments.config.tiles, arguments.tiles - first_tile)),
        first_row(static_cast<int>(blockIdx.y) * arguments.config.rows),
        first_step(arguments.range_starts[rank]),
        end_step(arguments.range_starts[rank + 1]) {}

  int rank;
  int first_tile;
  int tiles;
  int first_row;
  int first_step;
  int end_step;
};

// One thread requests weights, and another activations. Weights do not depend on the kernel before, so they
// can be on their way while that one finishes: first into the ring, and then into L2.
template <typename Source>
__device__ inline void ProduceWeights(const Arguments<Source>& arguments, const Share& share,
                                      std::byte* shared, StageRing ring) {
  const SplitKConfig& config = arguments.config;
  const Source& weights = arguments.weights;
  const int slot_bytes = weights.shape().slot_bytes;
  const int lanes = config.order.lanes;
  // Weights that are read once should not push activations and results out of L2.
  const CacheHint hint = gridDim.y == 1 ? CacheHint::EVICT_FIRST : CacheHint::EVICT_NORMAL;
  // Only a weight's last tile can be short.
  const int step_bytes =
      (share.tiles - 1) * slot_bytes + weights.StepBytes(share.first_tile + share.tiles - 1);
  const auto request = [&](int step) {
    const int count = min(lanes, share.end_step - step);
    ring.filled().arrive_and_expect_tx(count * step_bytes);
    std::byte* stage = shared + ring.offset() + arguments.memory.weights;
#pragma unroll 1
    for (int tile = 0; tile < share.tiles; ++tile) {
      weights.Request(stage + tile * lanes * slot_bytes, share.first_tile + tile, step, count, ring.filled(),
                      hint);
    }
    ring.Advance();
  };

  int step = share.first_step;
  const int first_lap_end = min(step + config.stages * lanes, share.end_step);
#pragma unroll 1
  for (; step < first_lap_end; step += lanes) request(step);
  if (const int count = min(config.prefetch_stages * lanes, share.end_step - step); count > 0) {
#pragma unroll 1
    for (int tile = 0; tile < share.tiles; ++tile)
      weights.PrefetchToL2(share.first_tile + tile, step, count, hint);
  }
#pragma unroll 1
  for (; step < share.end_step; step += lanes) {
    ring.WaitUntilDrained();
    request(step);
  }
}

template <int kStepBoxes, int kRows, typename Source>
__device__ inline void ProduceActivations(const Arguments<Source>& arguments, const Share& share,
                                          std::byte* shared, StageRing ring) {
  const int lanes = arguments.config.order.lanes;
  const int box_bytes = arguments.activations.RowsInside(share.first_row, kRows) * kSwizzleBytes;
  // The next kernel's requests should cover our tail and its own start, and no earlier time.
  const int launch_step = share.end_step - (arguments.config.launch_lead_stages + 1) * lanes;
  cudaGridDependencySynchronize();
#pragma unroll 1
  for (int step = share.first_step; step < share.end_step; step += lanes, ring.Advance()) {
    const int boxes = min(lanes, share.end_step - step) * kStepBoxes;
    ring.WaitUntilDrained();
    ring.filled().arrive_and_expect_tx(boxes * box_bytes);
#pragma unroll 1
    for (int box = 0; box < boxes; ++box) {
      arguments.activations.Request(shared + ring.offset() + box * kRows * kSwizzleBytes, share.first_row,
                                    step * kStepBoxes + box, ring.filled());
    }
    if (step >= launch_step) cudaTriggerProgrammaticLaunchCompletion();
  }
}

template <typename Mainloop, int kRows>
__global__ void __maxnreg__(SplitKRegisters(kRows, Mainloop::kStepBoxes))
    SplitK(const __grid_constant__ Arguments<typename Mainloop::Source> arguments) {
  extern __shared__ __align__(1024) std::byte shared[];
  const SplitKConfig& config = arguments.config;
  const SplitKMemory& memory = arguments.memory;
  const Output& output = arguments.output;
  const Share share(arguments);
  const int warp = WarpIndex();
  const int warpgroup = warp / kWarpgroupWarps;
  const int consumer_warps = share.tiles * kWarpgroupWarps << arguments.lanes_log2;
  const WarpSeat seat{share.rank,
                      warpgroup >> arguments.lanes_log2,
                      warpgroup & (config.order.lanes - 1),
                      warp % kWarpgroupWarps,
                      config.order.ranges,
                      arguments.lanes_log2};
  auto* barriers = reinterpret_cast<Barrier*>(shared + memory.barriers);
  StageRing ring(barriers + 1, config.stages, memory.stage_bytes);
  const ClusterSum<kRows> cluster_sum(reinterpret_cast<float4*>(shared + memory.inbox), barriers[0], seat,
                                      arguments.octets);

  if (cute::elect_one_sync()) {
    if (warp < consumer_warps) ring.Initialize(warp, consumer_warps, /*filling_threads=*/2, consumer_warps);
    if (warp == consumer_warps) {
      arguments.weights.PrefetchDescriptor();
      cluster_sum.Initialize(share.tiles);
    }
    if (warp == consumer_warps + 1) arguments.activations.PrefetchDescriptors();
    cutlass::arch::fence_barrier_init();
  }
  // One cluster barrier tells senders that every inbox is ready: from the start, or once the rings are
  // drained. All threads arrive at the same one of those points, because compute-sanitizer makes arriving
  // block.
  __syncwarp();
  if (!config.inbox_over_ring) cute::cluster_arrive_relaxed();
  __syncthreads();
  // Any warps past the two producers belong to tiles that the last block lacks.
  if (warp >= consumer_warps) {
    if (!cute::elect_one_sync()) return;
    if (warp == consumer_warps) ProduceWeights(arguments, share, shared, ring);
    if (warp == consumer_warps + 1)
      ProduceActivations<Mainloop::kStepBoxes, kRows>(arguments, share, shared, ring);
    if (config.inbox_over_ring) ArriveAtClusterAlone();
    WaitForClusterAlone();  // A warp that arrived and then exited would count twice.
    return;
  }

  Mainloop mainloop(arguments.weights,
                    shared + memory.weights + warpgroup * arguments.weights.shape().slot_bytes,
                    shared + seat.lane * Mainloop::kStepBoxes * kRows * kSwizzleBytes);
  mainloop.Prepare(share.first_tile + seat.tile);
  auto* row_factors = reinterpret_cast<float*>(shared + memory.row_factors);
  auto* biases = reinterpret_cast<float*>(shared + memory.biases);
  const int thread = static_cast<int>(threadIdx.x);
  cudaGridDependencySynchronize();
  if (thread < kRows) row_factors[thread] = output.RowFactor(share.first_row + thread) * Mainloop::kSumScale;
  if (thread < share.tiles * kTileChannels)
    biases[thread] = output.Bias(share.first_tile * kTileChannels + thread);

  const int first_step = share.first_step + seat.lane;
  const Walk walk{share.first_row, first_step, config.order.lanes,
                  (share.end_step - first_step + config.order.lanes - 1) >> arguments.lanes_log2};
  const Sums<kRows> totals = mainloop.template Accumulate<kRows>(ring, walk);
  if (config.inbox_over_ring) cute::cluster_arrive_relaxed();
  cute::cluster_wait();
  cluster_sum.Send(totals);

  const int channel = seat.tile * kTileChannels + cluster_sum.received_strip() * 16;
  const int column = share.first_tile * kTileChannels + channel;
  const float* bias = biases + channel + FreshThreadIndex() % kWarpThreads / 4;
  const float2* factors = reinterpret_cast<const float2*>(row_factors) + LaneIndex() % 4;
  cluster_sum.Receive([&](int octet, const float4& sums) {
    float4 values[] = {Output::Scale(sums, factors[4 * octet], {bias[0], bias[8]})};
    if (output.needs_completing()) output.Complete(values, share.first_row + 8 * octet, column);
    output.Store(values, share.first_row + 8 * octet, column);
  });
}

}  // namespace split_k

template <typename Mainloop, int kRows>
absl::Status LaunchSplitK(const Problem& problem, const SplitKConfig& config, const LaunchContext& context) {
  ABSL_ASSIGN_OR_RETURN(const auto weights, Mainloop::Source::Of(problem));
  const WeightSteps& shape = weights.shape();
  const auto [ranges, lanes] = config.order;
  split_k::Arguments<typename Mainloop::Source> arguments{
      .weights = weights,
      .tiles = static_cast<int>(shape.tiles),
      .lanes_log2 = std::countr_zero(static_cast<unsigned>(lanes)),
      .config = config,
      .memory = SplitKMemory(config, shape),
      .output = Output(problem),
      .octets = static_cast<int>(CeilDiv(std::min<int64_t>(problem.m(), kRows), 8))};
  for (int rank = 0; rank <= ranges; ++rank) {
    arguments.range_starts[rank] =
        static_cast<int>(std::min(CeilDiv(shape.steps, lanes) * rank / ranges * lanes, shape.steps));
  }
  ABSL_ASSIGN_OR_RETURN(arguments.activations, ActivationSource::Of(problem, kRows, context));
  const Grid grid{.blocks = dim3(CeilDiv(shape.tiles, config.tiles) * ranges, CeilDiv(problem.m(), kRows)),
                  .cluster_blocks = ranges,
                  .threads = config.warps() * kWarpThreads,
                  .shared_bytes = arguments.memory.total_bytes};
  return Launch<split_k::SplitK<Mainloop, kRows>>(grid, arguments, context);
}

}  // namespace gemmd::sm90
