#include "kernels/sm90/split_k_config.h"

#include <algorithm>

namespace gemmd::sm90 {
namespace {

constexpr int64_t kMostRingBytes = 100 * kKiB;  // Of weights. More in flight makes memory slower, not faster.
constexpr int64_t kLongRunBytes = 512 * kKiB;
// Past the rings, this keeps memory busy until the first activations arrive. A small weight is better
// without.
constexpr int64_t kPrefetchBytes = 2 * kMiB;
// About the time that a launch takes to issue its first request.
constexpr int64_t kLaunchLeadStages = 4;

}  // namespace

SplitKMemory::SplitKMemory(const SplitKConfig& config, const WeightSteps& shape)
    : weights(config.order.lanes * config.rows * shape.boxes * kSwizzleBytes),
      stage_bytes(static_cast<int>(RoundUp(weights + config.warpgroups() * shape.slot_bytes, kKiB))) {
  constexpr int kFloatBytes = 4;
  const int ring_bytes = config.stages * stage_bytes;
  const int tile_sums_bytes = config.rows * kTileChannels * kFloatBytes;
  const int inbox_bytes =
      config.warpgroups() * tile_sums_bytes * config.order.ranges >> StripOwnersLog2(config.order.ranges);
  inbox = config.inbox_over_ring ? 0 : ring_bytes;
  row_factors = std::max(ring_bytes, inbox + inbox_bytes);
  biases = row_factors + config.rows * kFloatBytes;
  barriers = biases + config.tiles * kTileChannels * kFloatBytes;
  total_bytes = barriers + (2 * config.stages + 1) * static_cast<int>(sizeof(uint64_t));
}

SplitKConfig SizeRing(SplitKConfig config, int64_t m, const WeightSteps& shape, int processors) {
  const SumOrder order = config.order;
  config.inbox_over_ring = config.rows > 16;
  const int64_t blocks = CeilDiv(shape.tiles, config.tiles) * order.ranges * CeilDiv(m, config.rows);
  const int64_t steps = CeilDiv(shape.steps, int64_t{order.ranges} * order.lanes);
  const int64_t stage_bytes = int64_t{config.warpgroups()} * shape.slot_bytes;
  const bool one_wave = blocks <= processors;
  const bool long_run = steps * stage_bytes >= kLongRunBytes;

  // Leave room for the next kernel's block, so that its weights arrive during our tail. In a long run, blocks
  // end far apart, and two of the next kernel's would land on one multiprocessor and take twice as long.
  int resident = config.rows > 16 && config.warpgroups() == 1 ? 3 : 2;
  if (one_wave) resident = long_run ? 1 : 2;
  resident = std::min(resident, WarpsThatFit(SplitKRegisters(config.rows, shape.boxes)) / config.warps());
  // A ring that held a whole short run would let the next kernel start too early, and get in our way.
  const int64_t useful = one_wave && steps > 5 ? std::max<int64_t>(steps / 2 + 1, 5) : steps;
  config.stages = static_cast<int>(std::max<int64_t>(std::min(useful, kMostRingBytes / stage_bytes), 2));
  while (config.stages > 2 && SplitKMemory(config, shape).total_bytes > SharedBytesFor(resident)) {
    --config.stages;
  }

  const int64_t step_bytes = blocks * stage_bytes;
  if (steps * step_bytes > 8 * kPrefetchBytes) {
    config.prefetch_stages = static_cast<int>(CeilDiv(kPrefetchBytes, step_bytes));
  }
  config.launch_lead_stages = static_cast<int>(one_wave ? kLaunchLeadStages : steps);
  return config;
}

}  // namespace gemmd::sm90
