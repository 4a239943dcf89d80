#include "kernels/sm90/split_k_config.h"

#include <algorithm>
#include <bit>

namespace gemmd::sm90 {
namespace {

constexpr int kMostSums = 16;           // Eight blocks, the largest portable cluster, with two lanes.
constexpr int64_t kMostRingUnits = 24;  // About 100 KiB. More in flight makes memory slower, not faster.
constexpr int64_t kLongRunUnits = 128;
// Past the rings, this keeps memory busy until the first activations arrive. A small weight is better
// without.
constexpr int64_t kPrefetchBytes = 2 * kMiB;
// About the time that a launch takes to issue its first request.
constexpr int64_t kLaunchLeadSteps = 4;

}  // namespace

SplitKMemory::SplitKMemory(const SplitKConfig& config, const PackedInt4Layout& layout, DType activations)
    : weights(config.order.lanes * config.rows * PackedInt4Layout::kUnitK * Bits(activations) / 8),
      stage_bytes(
          static_cast<int>(RoundUp(weights + config.warpgroups() * layout.UnitWithRecordsBytes(), kKiB))) {
  constexpr int kFloatBytes = 4;
  const int ring_bytes = config.stages * stage_bytes;
  const int tile_sums_bytes = config.rows * PackedInt4Layout::kTileChannels * kFloatBytes;
  // A tile has four strips, so in a larger cluster only four blocks receive.
  const int inbox_bytes =
      config.warpgroups() * tile_sums_bytes * std::max(config.order.ranges / kWarpgroupWarps, 1);
  inbox = config.inbox_over_ring ? 0 : ring_bytes;
  row_factors = std::max(ring_bytes, inbox + inbox_bytes);
  biases = row_factors + config.rows * kFloatBytes;
  barriers = biases + config.tiles * PackedInt4Layout::kTileChannels * kFloatBytes;
  total_bytes = barriers + (2 * config.stages + 1) * static_cast<int>(sizeof(uint64_t));
}

SumOrder ChooseSumOrder(const PackedInt4Layout& layout, int processors) {
  // Two warpgroups on a multiprocessor keep up with memory and one does not; 1.4 on average is the
  // break-even. Each sum should have at least two units, or adding the sums takes longer than making them.
  int sums = 1;
  while (sums < kMostSums && layout.tiles * sums * 10 < int64_t{processors} * 14 &&
         layout.units >= int64_t{sums} * 4) {
    sums *= 2;
  }
  // Lanes are cheaper than ranges. But clusters of four leave some multiprocessors idle and others doubled
  // up, and eight blocks of half the size spread better.
  const int lanes = sums == 1 || sums == 8 ? 1 : 2;
  return {.ranges = sums / lanes, .lanes = lanes};
}

SplitKConfig ChooseSplitK(int64_t m, const PackedInt4Layout& layout, DType activations, SumOrder order,
                          int processors) {
  const auto rows = static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(m, 8, 64)));
  // Where K is not split, a block's warpgroups take a tile each, and share the activations. One block on each
  // multiprocessor spreads most evenly, if its warpgroups fit.
  const int64_t even_share = order == SumOrder() ? CeilDiv(layout.tiles, processors) : 1;
  const int tiles =
      even_share <= (rows <= 16 ? 4 : 3) ? static_cast<int>(std::max<int64_t>(even_share, 1)) : 2;
  return SizeRing({order, rows, tiles}, m, layout, activations, processors);
}

SplitKConfig SizeRing(SplitKConfig config, int64_t m, const PackedInt4Layout& layout, DType activations,
                      int processors) {
  const SumOrder order = config.order;
  config.inbox_over_ring = config.rows > 16;
  const int64_t blocks = CeilDiv(layout.tiles, config.tiles) * order.ranges * CeilDiv(m, config.rows);
  const int64_t steps = CeilDiv(layout.units, int64_t{order.ranges} * order.lanes);
  const bool one_wave = blocks <= processors;
  const bool long_run = steps * config.warpgroups() >= kLongRunUnits;

  // Leave room for the next kernel's block, so that its weights arrive during our tail. In a long run, blocks
  // end far apart, and two of the next kernel's would land on one multiprocessor and take twice as long.
  int resident = config.rows > 16 && config.warpgroups() == 1 ? 3 : 2;
  if (one_wave) resident = long_run ? 1 : 2;
  resident =
      std::min(resident, WarpsThatFit(SplitKRegisters(config.rows, Bits(activations) / 8)) / config.warps());
  // A ring that held a whole short run would let the next kernel start too early, and get in our way.
  const int64_t useful = one_wave && steps > 5 ? std::max<int64_t>(steps / 2 + 1, 5) : steps;
  config.stages = static_cast<int>(std::clamp<int64_t>(useful, 2, kMostRingUnits / config.warpgroups()));
  while (config.stages > 2 &&
         SplitKMemory(config, layout, activations).total_bytes > SharedBytesFor(resident)) {
    --config.stages;
  }

  const int64_t step_bytes = blocks * config.warpgroups() * layout.unit_bytes;
  if (steps * step_bytes > 8 * kPrefetchBytes) {
    config.prefetch_steps = static_cast<int>(CeilDiv(kPrefetchBytes, step_bytes));
  }
  config.launch_lead_steps = static_cast<int>(one_wave ? kLaunchLeadSteps : steps);
  return config;
}

}  // namespace gemmd::sm90
