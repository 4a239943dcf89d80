// The kernel for many rows, where the time goes to the tensor cores.
//
// It computes Dᵀ = W·Aᵀ with one resident block on each multiprocessor. A producer keeps the ring full across
// tiles, so the next tile's operands arrive while this one is stored. Two consumer warpgroups share each
// stage's activations. Three helper warps do the epilogue's global loads and stores.
#pragma once

#include "cutlass/arch/reg_reconfig.h"
#include "kernels/mma/operands.h"
#include "kernels/sm90/activation_source.cuh"
#include "kernels/sm90/launch.cuh"
#include "kernels/sm90/range_exchange.cuh"
#include "kernels/sm90/tensor_map.h"
#include "kernels/sm90/tile_epilogue.cuh"

namespace gemmd::sm90 {
namespace persistent {

constexpr int kConsumers = kBlockChannels / kTileChannels;
constexpr int kConsumerWarps = kConsumers * kWarpgroupWarps;
constexpr int kProducerWarp = kConsumerWarps;
constexpr int kHelpers = kWarpgroupWarps - 1;
constexpr int kHelperThreads = kHelpers * kWarpThreads;
constexpr int kThreads = (kConsumers + 1) * kWarpgroupThreads;
constexpr int kStripBytes = kStripRows * kSwizzleBytes;  // In a stage.
constexpr int kMostStages = 8;
constexpr int kMostStagingBoxes = 6;
// The producer's warpgroup gives up its registers, since a consumer's totals alone take 128.
constexpr int kProducerRegisters = 40;
constexpr int kConsumerRegisters = 232;
static_assert(kProducerRegisters + kConsumers * kConsumerRegisters <= 512);

// Shared memory holds this, the consumers' staging boxes, and the ring.
struct alignas(1024) SharedHead {
  TileNotes notes;
  uint64_t note_barriers[2];
  uint64_t exchange_barriers[2];
  uint64_t staging_barriers[kConsumers][2 * kMostStagingBoxes];
  uint64_t stage_barriers[2 * kMostStages];
};

template <typename Source>
struct Arguments {
  ActivationSource activations;
  CUtensorMap result;
  Source weights;
  TileScheduler scheduler;
  Output output;
  int last_tile;
  bool paired;
  bool mapped;        // `result` describes D.
  int staging_boxes;  // For each consumer.
  int ring;           // Where it starts.
  int stages;
  int stage_bytes;
  int slots;  // Where a stage's weights start.
};

template <typename Mainloop>
class Block {
 public:
  __device__ Block(const Arguments<typename Mainloop::Source>& arguments, std::byte* shared)
      : arguments_(arguments),
        tiles_(arguments.scheduler),
        head_(*reinterpret_cast<SharedHead*>(shared)),
        stages_(shared + arguments.ring),
        ring_(reinterpret_cast<Barrier*>(head_.stage_barriers), arguments.stages, arguments.stage_bytes,
              arguments.paired),
        note_ring_(reinterpret_cast<Barrier*>(head_.note_barriers), 1, 0) {}

  // Called by one thread of each warp.
  __device__ void Initialize(int warp) const {
    if (warp < kConsumerWarps) {
      ring_.Initialize(warp, kConsumerWarps, /*filling_threads=*/1, kConsumerWarps);
      Staging(warp / kWarpgroupWarps).Initialize(warp % kWarpgroupWarps);
    } else if (warp == kProducerWarp) {
      arguments_.activations.PrefetchDescriptors();
      arguments_.weights.PrefetchDescriptor();
      Exchange().Initialize();
    } else {
      note_ring_.Initialize(warp - kProducerWarp - 1, kHelpers, kHelperThreads, kConsumerWarps + kHelpers);
      if (arguments_.mapped) PrefetchDescriptor(arguments_.result);
    }
  }

  __device__ void Produce() {
    const int slot_bytes = arguments_.weights.shape().slot_bytes;
    // With one band, each weight is read at one time only, and should not push activations out of L2.
    const CacheHint hint = tiles_.is_one_band() ? CacheHint::EVICT_FIRST : CacheHint::EVICT_NORMAL;
    const StageRing first_stage = ring_;
    int requested = 0;
#pragma unroll 1
    for (int turn = 0; turn < tiles_.turns(); ++turn) {
      const Tile tile = tiles_[turn];
      const int rows = arguments_.activations.RowsInside(tile.first_row, tile.strips * kStripRows);
      int bytes = rows * kSwizzleBytes;
#pragma unroll
      for (int i = 0; i < kConsumers; ++i) bytes += arguments_.weights.StepBytes(WeightTile(tile, i));
#pragma unroll 1
      for (int step = tile.first_step; step < tile.first_step + tile.steps; ++step, ring_.Advance()) {
        std::byte* stage = stages_ + ring_.offset();
        ring_.WaitUntilDrained();
        ring_.filled().arrive_and_expect_tx(bytes);
#pragma unroll 1
        for (int i = 0; i < kConsumers; ++i) {
          arguments_.weights.Request(stage + arguments_.slots + i * slot_bytes, WeightTile(tile, i), step, 1,
                                     ring_.filled(), hint);
        }
        // As late as can be, since the code up to here runs slowly the first time.
        if (requested == 0) cudaGridDependencySynchronize();
        RequestActivations(stage, tile, rows, step);
        // If every block filled its whole ring at once, the first stage would arrive later.
        if (++requested == arguments_.stages / 2) first_stage.WaitUntilFilled();
      }
    }
    // A block's barriers must outlast the other block's arrivals. An exchange sees to that by itself.
    if (!arguments_.paired || tiles_.ends_split()) return;
#pragma unroll 1
    for (int i = 0; i < arguments_.stages; ++i, ring_.Advance()) ring_.WaitUntilDrained();
  }

  // The helpers write a tile's notes while it is summed. The first two then send a consumer's chunks each.
  __device__ void Help(int helper) {
    StagedStore staging = Staging(helper);
    TileNotes& notes = head_.notes;
    cudaGridDependencySynchronize();
#pragma unroll 1
    for (int turn = 0; turn < tiles_.turns(); ++turn) {
      note_ring_.WaitUntilDrained();
      notes.Fill(tiles_[turn], arguments_.output, Mainloop::kSumScale, helper * kWarpThreads + LaneIndex(),
                 kHelperThreads);
      note_ring_.filled().arrive();
      note_ring_.WaitUntilFilled();
      if (helper < kConsumers) SendChunks(helper, staging);
      note_ring_.Release();
      note_ring_.Advance();
    }
    StagedStore::Drain();
  }

  __device__ void Consume(int consumer) {
    Mainloop mainloop(arguments_.weights,
                      stages_ + arguments_.slots + consumer * arguments_.weights.shape().slot_bytes, stages_);
    StagedStore staging = Staging(consumer);
    mainloop.Prepare(WeightTile(tiles_[0], consumer));
#pragma unroll 1
    for (int turn = 0; turn < tiles_.turns(); ++turn, note_ring_.Advance()) {
      const Tile tile = tiles_[turn];
      const Walk walk{tile.first_row, tile.first_step, 1, tile.steps};
      Sums<Mainloop::kMostRows> totals{};
      if (Mainloop::kMostRows == kStripRows || tile.strips == 2) {
        totals = mainloop.template Accumulate<Mainloop::kMostRows>(ring_, walk);
      } else {
        const Sums<kStripRows> strip = mainloop.template Accumulate<kStripRows>(ring_, walk);
#pragma unroll
        for (int i = 0; i < Sums<kStripRows>::kCount; ++i) totals.values[i] = strip.values[i];
      }
      mainloop.Prepare(WeightTile(tiles_[turn + 1], consumer));
      note_ring_.WaitUntilFilled();
      const TileNotes& notes = head_.notes;
      if (tile.ranges > 1) Exchange().Add(totals, Uniform(notes.chunks), Uniform(notes.owned));
      TileEpilogue(arguments_.output, notes, totals, staging).Store();
      note_ring_.Release();
    }
  }

 private:
  __device__ void SendChunks(int consumer, StagedStore& staging) const {
    const TileNotes& notes = head_.notes;
    const auto for_each_chunk = [&](auto send) {
      const auto column = static_cast<int>(Uniform(notes.first_column)) + consumer * kTileChannels;
      auto row = static_cast<int>(Uniform(notes.first_row));
#pragma unroll 1
      for (uint32_t left = Uniform(notes.owned); left != 0; left >>= 1, row += kChunkRows) {
        if ((left & 1) != 0) send(row, column);
      }
    };
    const Output& output = arguments_.output;
    if (arguments_.mapped) {
      for_each_chunk([&](int row, int column) { staging.Send(arguments_.result, row, column); });
    } else if (output.dtype() == DType::kFloat32) {
      for_each_chunk([&](int row, int column) { staging.SendByHand<uint32_t>(output, row, column); });
    } else {
      for_each_chunk([&](int row, int column) { staging.SendByHand<uint16_t>(output, row, column); });
    }
  }

  // A tile past the weight's end repeats the last one, and is not stored.
  __device__ int WeightTile(const Tile& tile, int consumer) const {
    return min(tile.across * kConsumers + consumer, arguments_.last_tile);
  }

  __device__ RangeExchange<kConsumerWarps> Exchange() const {
    return {stages_, head_.exchange_barriers, tiles_.ranges()};
  }

  __device__ StagedStore Staging(int consumer) const {
    return {reinterpret_cast<std::byte*>(&head_ + 1) +
                consumer * arguments_.staging_boxes * StagedStore::kBoxBytes,
            arguments_.staging_boxes,
            reinterpret_cast<Barrier*>(head_.staging_barriers[consumer % kConsumers]),
            arguments_.output.dtype() == DType::kFloat32};
  }

  // A pair's blocks each load every other half of a strip, for both.
  __device__ void RequestActivations(std::byte* stage, const Tile& tile, int rows, int step) const {
    const bool shared = arguments_.paired && tile.ranges == 1;
    const int box_rows = kStripRows >> int{arguments_.paired};
#pragma unroll 1
    for (int row = shared ? blockIdx.x % 2 * box_rows : 0; row < rows; row += box_rows << int{shared}) {
      arguments_.activations.Request(stage + row * kSwizzleBytes, tile.first_row + row, step, ring_.filled(),
                                     shared);
    }
  }

  const Arguments<typename Mainloop::Source>& arguments_;
  const TileScheduler& tiles_;
  SharedHead& head_;
  std::byte* stages_;
  StageRing ring_;
  StageRing note_ring_;
};

template <typename Mainloop>
__global__ void __launch_bounds__(kThreads, 1)
    Persistent(const __grid_constant__ Arguments<typename Mainloop::Source> arguments) {
  static_assert(Mainloop::kStepBoxes == 1);
  extern __shared__ __align__(1024) std::byte shared[];
  Block<Mainloop> block(arguments, shared);
  const int warp = WarpIndex();
  if (cute::elect_one_sync()) {
    block.Initialize(warp);
    cutlass::arch::fence_barrier_init();
  }
  __syncwarp();
  cute::cluster_arrive_relaxed();
  __syncthreads();
  cute::cluster_wait();
  cudaTriggerProgrammaticLaunchCompletion();

  if (warp >= kConsumerWarps) {
    cutlass::arch::warpgroup_reg_dealloc<kProducerRegisters>();
    if (warp > kProducerWarp) {
      block.Help(warp - kProducerWarp - 1);
    } else if (cute::elect_one_sync()) {
      block.Produce();
    }
  } else {
    cutlass::arch::warpgroup_reg_alloc<kConsumerRegisters>();
    block.Consume(warp / kWarpgroupWarps);
  }
}

}  // namespace persistent

template <typename Mainloop>
absl::Status LaunchPersistent(const Problem& problem, const PersistentConfig& config,
                              const LaunchContext& context) {
  using persistent::kConsumers;
  ABSL_ASSIGN_OR_RETURN(const auto weights, Mainloop::Source::Of(problem));
  const WeightSteps& shape = weights.shape();
  const TileGrid tiles(problem.m(), problem.n(), config);
  const int slots = tiles.height * persistent::kStripBytes;
  const auto stage_bytes = static_cast<int>(RoundUp(slots + kConsumers * shape.slot_bytes, kKiB));
  // The ring comes first: four tall stages or six short ones. Then as many staging boxes as fit.
  constexpr int kFreeBytes = SharedBytesFor(1) - sizeof(persistent::SharedHead);
  constexpr int kStagingStep = kConsumers * StagedStore::kBoxBytes;
  const int staging_boxes =
      std::clamp((kFreeBytes - (tiles.height == 2 ? 4 : 6) * stage_bytes) / kStagingStep, 4,
                 persistent::kMostStagingBoxes);
  persistent::Arguments<typename Mainloop::Source> arguments{
      .weights = weights,
      .scheduler = TileScheduler(tiles, static_cast<int>(shape.steps), config),
      .output = Output(problem),
      .last_tile = static_cast<int>(shape.tiles - 1),
      .paired = config.paired,
      .mapped = HasAlignedRows(problem.d) &&
                ByteCount(problem.d.dtype, problem.n() + 2 * kBlockChannels) <= INT32_MAX,
      .staging_boxes = staging_boxes,
      .ring = static_cast<int>(sizeof(persistent::SharedHead)) + staging_boxes * kStagingStep,
      .stages = std::min((kFreeBytes - staging_boxes * kStagingStep) / stage_bytes, persistent::kMostStages),
      .stage_bytes = stage_bytes,
      .slots = slots};
  ABSL_ASSIGN_OR_RETURN(arguments.activations,
                        ActivationSource::Of(problem, kStripRows >> int{config.paired}, context));
  if (arguments.mapped) {
    ABSL_ASSIGN_OR_RETURN(arguments.result, DescribeBoxes(problem.d, kChunkRows));
  }
  const Grid grid{.blocks = dim3(config.clusters * config.ranges),
                  .cluster_blocks = config.ranges,
                  .threads = persistent::kThreads,
                  .shared_bytes = arguments.ring + arguments.stages * stage_bytes};
  return Launch<persistent::Persistent<Mainloop>>(grid, arguments, context);
}

}  // namespace gemmd::sm90
