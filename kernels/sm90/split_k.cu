// Computes Dᵀ = W·Aᵀ. WGMMA takes only its first operand from registers, and that is where INT4 is widened;
// the swap also lets the MMA be as narrow as eight rows of A. K is split across a cluster's blocks and a
// block's warpgroups, so that even a small weight keeps every multiprocessor reading.
//
// A launch lasts a few microseconds, and a lone warp takes several cycles over each instruction. So the code
// before the first request and after the last MMA is kept short, and free of divisions and global loads.
#include <bit>

#include "kernels/sm90/cluster_sum.cuh"
#include "kernels/sm90/int4_mainloop.cuh"
#include "kernels/sm90/int4_source.cuh"
#include "kernels/sm90/launch.cuh"
#include "kernels/sm90/output.cuh"
#include "kernels/sm90/split_k.h"
#include "kernels/sm90/tensor_map.h"

namespace gemmd::sm90 {
namespace {

constexpr int kTileChannels = PackedInt4Layout::kTileChannels;

struct Arguments {
  Int4Source weights;
  int ranges_log2;
  int lanes_log2;
  SplitKConfig config;
  SplitKMemory memory;
  RecordFormat format;
  Output output;
  int box_rows;  // Fewer than the tile has, if A has fewer. Rows past them hold anything, and are not stored.
};

// A block's share of the problem. A step is one unit for each lane of each tile, and fills one stage.
struct Share {
  __device__ explicit Share(const Arguments& arguments) {
    const SplitKConfig& config = arguments.config;
    rank = static_cast<int>(blockIdx.x) & (config.order.ranges - 1);
    first_tile = (static_cast<int>(blockIdx.x) >> arguments.ranges_log2) * config.tiles;
    tiles = min(config.tiles, arguments.weights.tiles() - first_tile);
    first_row = static_cast<int>(blockIdx.y) * config.rows;
    const int steps = (arguments.weights.units() + config.order.lanes - 1) >> arguments.lanes_log2;
    first_unit = (steps * rank >> arguments.ranges_log2) << arguments.lanes_log2;
    end_unit =
        min((steps * (rank + 1) >> arguments.ranges_log2) << arguments.lanes_log2, arguments.weights.units());
  }

  int rank;
  int first_tile;
  int tiles;
  int first_row;
  int first_unit;
  int end_unit;
};

// One thread requests weights, and another activations. Weights do not depend on the kernel before, so they
// can be on their way while that one finishes: first into the ring, and then into L2.
__device__ inline void ProduceWeights(const Arguments& arguments, const Share& share, std::byte* shared,
                                      StageRing ring) {
  const SplitKConfig& config = arguments.config;
  const Int4Source& weights = arguments.weights;
  const int lanes = config.order.lanes;
  // Weights that are read once should not push activations and results out of L2.
  const CacheHint hint = gridDim.y == 1 ? CacheHint::EVICT_FIRST : CacheHint::EVICT_NORMAL;
  const auto request = [&](int unit) {
    const int count = min(lanes, share.end_unit - unit);
    ring.filled().arrive_and_expect_tx(share.tiles * count * weights.shared_unit_bytes());
    std::byte* stage = shared + ring.offset() + arguments.memory.weights;
#pragma unroll 1
    for (int tile = 0; tile < share.tiles; ++tile) {
      weights.Request(stage + tile * lanes * weights.shared_unit_bytes(), share.first_tile + tile, unit,
                      count, ring.filled(), hint);
    }
    ring.Advance();
  };

  int unit = share.first_unit;
  const int first_lap_end = min(unit + config.stages * lanes, share.end_unit);
#pragma unroll 1
  for (; unit < first_lap_end; unit += lanes) request(unit);
  if (const int count = min(config.prefetch_steps * lanes, share.end_unit - unit); count > 0) {
#pragma unroll 1
    for (int tile = 0; tile < share.tiles; ++tile)
      weights.PrefetchToL2(share.first_tile + tile, unit, count, hint);
  }
#pragma unroll 1
  for (; unit < share.end_unit; unit += lanes) {
    ring.WaitUntilDrained();
    request(unit);
  }
}

template <typename Element, int kRows>
__device__ inline void ProduceActivations(const Arguments& arguments, const CUtensorMap& activations,
                                          const Share& share, std::byte* shared, StageRing ring) {
  const int lanes = arguments.config.order.lanes;
  // The next kernel's requests should cover our tail and its own start, and no earlier time.
  const int launch_unit = share.end_unit - (arguments.config.launch_lead_steps + 1) * lanes;
  cudaGridDependencySynchronize();
#pragma unroll 1
  for (int unit = share.first_unit; unit < share.end_unit; unit += lanes, ring.Advance()) {
    const int count = min(lanes, share.end_unit - unit);
    ring.WaitUntilDrained();
    ring.filled().arrive_and_expect_tx(count * arguments.box_rows * PackedInt4Layout::kUnitK *
                                       sizeof(Element));
    RequestActivations<Element, kRows>(shared + ring.offset(), activations, unit, count, share.first_row,
                                       ring.filled());
    if (unit >= launch_unit) cudaTriggerProgrammaticLaunchCompletion();
  }
}

template <typename Element, int kRows, int kUnitGroups>
__global__ void __maxnreg__(SplitKRegisters(kRows, sizeof(Element)))
    Int4SplitK(const __grid_constant__ Arguments arguments, const __grid_constant__ CUtensorMap activations) {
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
                      arguments.ranges_log2,
                      arguments.lanes_log2};
  auto* barriers = reinterpret_cast<Barrier*>(shared + memory.barriers);
  StageRing ring(barriers + 1, config.stages, memory.stage_bytes);
  const ClusterSum<kRows> cluster_sum(reinterpret_cast<float4*>(shared + memory.inbox), barriers[0], seat,
                                      min(kRows, output.rows() - share.first_row + 7) / 8);

  if (cute::elect_one_sync()) {
    if (warp < consumer_warps) ring.Initialize(warp, consumer_warps, /*filling_threads=*/2, consumer_warps);
    if (warp == consumer_warps) cluster_sum.Initialize(share.tiles);
    if (warp == consumer_warps + 1) PrefetchDescriptor(activations);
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
      ProduceActivations<Element, kRows>(arguments, activations, share, shared, ring);
    if (config.inbox_over_ring) ArriveAtClusterAlone();
    WaitForClusterAlone();  // A warp that arrived and then exited would count twice.
    return;
  }

  auto* row_factors = reinterpret_cast<float*>(shared + memory.row_factors);
  auto* biases = reinterpret_cast<float*>(shared + memory.biases);
  const int thread = static_cast<int>(threadIdx.x);
  cudaGridDependencySynchronize();
  if (thread < kRows)
    row_factors[thread] = output.RowFactor(share.first_row + thread) * UnitNibbles<Element>::kSumScale;
  if (thread < share.tiles * kTileChannels)
    biases[thread] = output.Bias(share.first_tile * kTileChannels + thread);

  const StageSlots slots{
      UnitAddresses::Of<Element>(shared + memory.weights + warpgroup * arguments.weights.shared_unit_bytes(),
                                 arguments.format),
      DescribeActivations(shared + seat.lane * kRows * PackedInt4Layout::kUnitK * sizeof(Element))};
  const int units =
      (share.end_unit - share.first_unit - seat.lane + config.order.lanes - 1) >> arguments.lanes_log2;
  const Sums<kRows> totals =
      Int4Mainloop<Element, kRows, kUnitGroups>(ring, slots, arguments.format).Accumulate(units);
  if (config.inbox_over_ring) cute::cluster_arrive_relaxed();
  cute::cluster_wait();
  cluster_sum.Send(totals);

  const int channel = seat.tile * kTileChannels + cluster_sum.received_strip() * 16 + LaneIndex() / 4 * 2;
  const int column = share.first_tile * kTileChannels + channel;
  cluster_sum.Receive([&](int octet, const float4& sum) {
    const int row = octet * 8 + LaneIndex() % 4 * 2;
    output.Store({sum}, share.first_row + row, column, row_factors + row,
                 *reinterpret_cast<const float2*>(biases + channel));
  });
}

// The instantiations: [activations' type][rows][groups in a unit].
template <typename Element, int kRows>
constexpr std::array<Launcher<Arguments>, 3> kByGroups = {Launch<Int4SplitK<Element, kRows, 1>>,
                                                          Launch<Int4SplitK<Element, kRows, 2>>,
                                                          Launch<Int4SplitK<Element, kRows, 4>>};
template <typename Element>
constexpr std::array kByRows = {kByGroups<Element, 8>, kByGroups<Element, 16>, kByGroups<Element, 32>,
                                kByGroups<Element, 64>, kByGroups<Element, 128>};
constexpr std::array kInstantiations = {kByRows<Fp8>, kByRows<Bf16>, kByRows<Fp16>};

int Log2(int power_of_two) { return std::countr_zero(static_cast<unsigned>(power_of_two)); }

}  // namespace

absl::Status LaunchSplitK(const Problem& problem, const SplitKConfig& config, bool overlap, Stream& stream,
                          Workspace& workspace) {
  const PackedInt4Layout layout(problem.b);
  const Arguments arguments{.weights = Int4Source(problem.b),
                            .ranges_log2 = Log2(config.order.ranges),
                            .lanes_log2 = Log2(config.order.lanes),
                            .config = config,
                            .memory = SplitKMemory(config, layout, problem.a.dtype),
                            .format = RecordFormat(problem.b),
                            .output = Output(problem),
                            .box_rows = static_cast<int>(std::min<int64_t>(problem.m(), config.rows))};
  const Grid grid{.blocks = dim3(CeilDiv(layout.tiles, config.tiles) * config.order.ranges,
                                 CeilDiv(problem.m(), config.rows)),
                  .cluster_blocks = config.order.ranges,
                  .threads = config.warps() * kWarpThreads,
                  .shared_bytes = arguments.memory.total_bytes,
                  .overlap = overlap};
  ABSL_ASSIGN_OR_RETURN(const CUtensorMap activations,
                        MapActivations(problem, arguments.box_rows, stream, workspace));
  return kInstantiations[ElementIndex(problem.a.dtype)][Log2(config.rows / 8)][GroupsIndex(layout)](
      grid, arguments, activations, stream);
}

}  // namespace gemmd::sm90
