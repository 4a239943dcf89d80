// Computes Dᵀ = W·Aᵀ with one resident block on each multiprocessor. A producer keeps the ring full across
// tiles, so the next tile's operands arrive while this one is stored. Two consumer warpgroups share each
// stage's activations, and one converts and scales while the other's MMAs run.
#include "cutlass/arch/reg_reconfig.h"
#include "kernels/sm90/int4_mainloop.cuh"
#include "kernels/sm90/int4_source.cuh"
#include "kernels/sm90/launch.cuh"
#include "kernels/sm90/output.cuh"
#include "kernels/sm90/persistent.h"
#include "kernels/sm90/tensor_map.h"
#include "kernels/sm90/tile_scheduler.cuh"

namespace gemmd::sm90 {
namespace {

constexpr int kRows = kPersistentRows;
constexpr int kConsumerWarps = kPersistentTiles * kWarpgroupWarps;
constexpr int kThreads = (kPersistentTiles + 1) * kWarpgroupThreads;
constexpr int kMostStages = 5;
// The producer's warpgroup gives up its registers, since a consumer's totals alone take 128.
constexpr int kProducerRegisters = 24;
constexpr int kConsumerRegisters = 240;
static_assert(kProducerRegisters + kPersistentTiles * kConsumerRegisters <= 512);

// A warpgroup's row factors and biases.
struct TileFactors {
  float rows[kRows];
  float biases[PackedInt4Layout::kTileChannels];
};

// What follows the ring in shared memory.
struct SharedTail {
  TileFactors factors[kPersistentTiles];
  uint64_t barriers[2 * kMostStages];
};

struct Arguments {
  Int4Source weights;
  TileScheduler scheduler;
  int stages;
  int stage_bytes;
  RecordFormat format;
  Output output;
};

template <typename Element>
constexpr int kActivationBytes = kRows * PackedInt4Layout::kUnitK * sizeof(Element);

template <typename Element>
__device__ inline void Produce(const Arguments& arguments, const CUtensorMap& activations, std::byte* shared,
                               StageRing ring) {
  const Int4Source& weights = arguments.weights;
  arguments.scheduler.ForEachTile([&](int down, int across) {
#pragma unroll 1
    for (int unit = 0; unit < weights.units(); ++unit, ring.Advance()) {
      std::byte* stage = shared + ring.offset();
      ring.WaitUntilDrained();
      ring.filled().arrive_and_expect_tx(kActivationBytes<Element> +
                                         kPersistentTiles * weights.shared_unit_bytes());
#pragma unroll
      for (int i = 0; i < kPersistentTiles; ++i) {
        // A tile past the weight's end repeats the last one, and is not stored.
        weights.Request(stage + kActivationBytes<Element> + i * weights.shared_unit_bytes(),
                        min(across * kPersistentTiles + i, weights.tiles() - 1), unit, 1, ring.filled(),
                        CacheHint::EVICT_NORMAL);
      }
      RequestActivations<Element, kRows>(stage, activations, unit, 1, down * kRows, ring.filled());
    }
  });
}

// Registers cannot be indexed at run time, and unrolling the whole store would overflow the instruction
// cache. So a loop picks out a few octets at a time.
__device__ inline void StoreTile(const Output& output, const Sums<kRows>& totals, int first_row, int column,
                                 const float* row_factors, float2 bias) {
  constexpr int kOctets = 4;
  constexpr int kChunks = kRows / 8 / kOctets;
#pragma unroll 1
  for (int chunk = 0; chunk < kChunks; ++chunk) {
    float4 sums[kOctets];
#pragma unroll
    for (int candidate = 0; candidate < kChunks; ++candidate) {
      if (candidate != chunk) continue;
      asm volatile("");  // Keeps this a branch, and not a select for every register.
#pragma unroll
      for (int i = 0; i < kOctets; ++i) sums[i] = totals.Octet(candidate * kOctets + i);
    }
    const int row = chunk * kOctets * 8 + LaneIndex() % 4 * 2;
    output.Store(sums, first_row + row, column, row_factors + row, bias);
  }
}

template <typename Element, int kUnitGroups>
__device__ inline void Consume(const Arguments& arguments, std::byte* shared, StageRing ring, int warpgroup,
                               TileFactors& factors) {
  const Output& output = arguments.output;
  const StageSlots slots{UnitAddresses::Of<Element>(shared + kActivationBytes<Element> +
                                                        warpgroup * arguments.weights.shared_unit_bytes(),
                                                    arguments.format),
                         DescribeActivations(shared)};
  const auto sync_warpgroup = [&] { cutlass::arch::NamedBarrier::sync(kWarpgroupThreads, warpgroup); };
  arguments.scheduler.ForEachTile([&](int down, int across) {
    const int thread = static_cast<int>(threadIdx.x % kWarpgroupThreads);
    const int first_column = (across * kPersistentTiles + warpgroup) * PackedInt4Layout::kTileChannels;
    sync_warpgroup();
    for (int row = thread; row < kRows; row += kWarpgroupThreads) {
      factors.rows[row] = output.RowFactor(down * kRows + row) * UnitNibbles<Element>::kSumScale;
    }
    if (thread < PackedInt4Layout::kTileChannels) factors.biases[thread] = output.Bias(first_column + thread);
    const Sums<kRows> totals = Int4Mainloop<Element, kRows, kUnitGroups>(ring, slots, arguments.format)
                                   .Accumulate(arguments.weights.units());
    sync_warpgroup();
    const int channel = thread / 4 * 2;
    StoreTile(output, totals, down * kRows, first_column + channel, factors.rows,
              {factors.biases[channel], factors.biases[channel + 1]});
  });
}

template <typename Element, int kUnitGroups>
__global__ void __launch_bounds__(kThreads, 1)
    Int4Persistent(const __grid_constant__ Arguments arguments,
                   const __grid_constant__ CUtensorMap activations) {
  extern __shared__ __align__(1024) std::byte shared[];
  auto& tail = *reinterpret_cast<SharedTail*>(shared + arguments.stages * arguments.stage_bytes);
  const StageRing ring(reinterpret_cast<Barrier*>(tail.barriers), arguments.stages, arguments.stage_bytes);
  const int warp = WarpIndex();
  if (cute::elect_one_sync()) {
    if (warp < kConsumerWarps) ring.Initialize(warp, kConsumerWarps, /*filling_threads=*/1, kConsumerWarps);
    if (warp == kConsumerWarps) PrefetchDescriptor(activations);
    cutlass::arch::fence_barrier_init();
  }
  __syncthreads();
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();

  if (warp >= kConsumerWarps) {
    cutlass::arch::warpgroup_reg_dealloc<kProducerRegisters>();
    if (warp == kConsumerWarps && cute::elect_one_sync())
      Produce<Element>(arguments, activations, shared, ring);
  } else {
    cutlass::arch::warpgroup_reg_alloc<kConsumerRegisters>();
    const int warpgroup = warp / kWarpgroupWarps;
    Consume<Element, kUnitGroups>(arguments, shared, ring, warpgroup, tail.factors[warpgroup]);
  }
}

template <typename Element>
constexpr std::array<Launcher<Arguments>, 3> kByGroups = {Launch<Int4Persistent<Element, 1>>,
                                                          Launch<Int4Persistent<Element, 2>>,
                                                          Launch<Int4Persistent<Element, 4>>};
// The instantiations: [activations' type][groups in a unit].
constexpr std::array kInstantiations = {kByGroups<Fp8>, kByGroups<Bf16>, kByGroups<Fp16>};

}  // namespace

absl::Status LaunchPersistent(const Problem& problem, int blocks, bool overlap, Stream& stream,
                              Workspace& workspace) {
  const PackedInt4Layout layout(problem.b);
  const TileScheduler scheduler{static_cast<int>(CeilDiv(problem.m(), kRows)),
                                static_cast<int>(CeilDiv(layout.tiles, kPersistentTiles))};
  const auto stage_bytes =
      static_cast<int>(RoundUp(ByteCount(problem.a.dtype, kRows * PackedInt4Layout::kUnitK) +
                                   kPersistentTiles * layout.UnitWithRecordsBytes(),
                               kKiB));
  const int stages = std::min<int>((SharedBytesFor(1) - sizeof(SharedTail)) / stage_bytes, kMostStages);
  const Arguments arguments{Int4Source(problem.b),   scheduler,      stages, stage_bytes,
                            RecordFormat(problem.b), Output(problem)};
  const Grid grid{.blocks = dim3(std::min(blocks, scheduler.tiles_down * scheduler.tiles_across)),
                  .cluster_blocks = 1,
                  .threads = kThreads,
                  .shared_bytes = stages * stage_bytes + static_cast<int>(sizeof(SharedTail)),
                  .overlap = overlap};
  ABSL_ASSIGN_OR_RETURN(const CUtensorMap activations, MapActivations(problem, kRows, stream, workspace));
  return kInstantiations[ElementIndex(problem.a.dtype)][GroupsIndex(layout)](grid, arguments, activations,
                                                                             stream);
}

}  // namespace gemmd::sm90
