#include "kernels/sm90/split_k_config.h"

#include <algorithm>
#include <array>

namespace gemmd::sm90 {
namespace {

// How many clusters of each size fit 132 multiprocessors, since a cluster must lie within one GPC. Cards of
// one model differ in this, so asking the driver would let their results differ too.
constexpr std::array kClustersIn132 = {0, 132, 66, 39, 30, 22, 17, 15, 15};

// A launch's blocks, and what each reads.
struct Load {
  Load(const SplitKConfig& config, int64_t m, const WeightSteps& shape)
      : clusters(CeilDiv(shape.tiles, config.tiles) * CeilDiv(m, config.rows)),
        blocks(clusters * config.order.ranges),
        steps(CeilDiv(shape.steps, int64_t{config.order.ranges} * config.order.lanes)),
        stage_bytes(int64_t{config.warpgroups()} * shape.slot_bytes) {}

  // In a long run, blocks end far apart. Given room, two of the next kernel's would land on one
  // multiprocessor and take twice as long.
  bool is_long() const { return steps * stage_bytes >= 512 * kKiB; }

  int64_t clusters;
  int64_t blocks;
  int64_t steps;
  int64_t stage_bytes;  // Of weights.
};

struct RingPolicy {
  // Blocks to a multiprocessor. Room for the next kernel's block lets its weights arrive during our tail.
  int resident;
  int64_t most_stages;
  // Past the rings, this keeps memory busy until the first activations arrive.
  int64_t prefetch_bytes;
  int64_t launch_lead_stages;  // About the time that a launch takes to issue its first request.
};

RingPolicy PackedPolicy(const SplitKConfig& config, const Load& load, int processors) {
  // More in flight makes memory slower, not faster.
  RingPolicy policy{.resident = config.rows > 16 && config.warpgroups() == 1 ? 3 : 2,
                    .most_stages = 100 * kKiB / load.stage_bytes,
                    .launch_lead_stages = load.steps};
  // A small weight is better without.
  if (load.steps * load.blocks * load.stage_bytes > 16 * kMiB) policy.prefetch_bytes = 2 * kMiB;
  if (load.blocks > processors) return policy;
  policy.resident = load.is_long() ? 1 : 2;
  // A ring that held a whole short run would let the next kernel start too early, and get in our way.
  policy.most_stages = std::min(policy.most_stages, std::max<int64_t>(load.steps / 2 + 1, 5));
  policy.launch_lead_stages = 4;
  return policy;
}

// Stages are twice as large here, and depth is worth more than room for the next kernel. But clusters of
// more than two are slow to find a place without that room.
RingPolicy DensePolicy(SplitKConfig config, const Load& load, const WeightSteps& shape, int processors) {
  config.stages = 6;
  const bool cramped = load.steps >= 8 && config.order.ranges <= 2 &&
                       SplitKMemory(config, shape).total_bytes > SharedBytesFor(2);
  const bool alone = load.clusters <= ResidentClusters(config.order.ranges, processors) &&
                     (2 * load.blocks <= processors || load.is_long() || cramped);
  return {.resident = alone ? 1 : 2,
          .most_stages = 112 * kKiB / load.stage_bytes,
          .prefetch_bytes = 4 * kMiB,
          .launch_lead_stages = 2};
}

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

int ResidentClusters(int blocks, int processors) {
  return std::max(kClustersIn132[blocks] * processors / 132, 1);
}

SplitKConfig SizeRing(SplitKConfig config, int64_t m, const WeightSteps& shape, int processors) {
  config.inbox_over_ring = config.rows > 16;
  const Load load(config, m, shape);
  const RingPolicy policy =
      shape.dense ? DensePolicy(config, load, shape, processors) : PackedPolicy(config, load, processors);
  const int resident =
      std::min(policy.resident, WarpsThatFit(SplitKRegisters(config.rows, shape.boxes)) / config.warps());
  config.stages = static_cast<int>(std::max<int64_t>(std::min(load.steps, policy.most_stages), 2));
  while (config.stages > 2 && SplitKMemory(config, shape).total_bytes > SharedBytesFor(resident)) {
    --config.stages;
  }
  config.prefetch_stages = static_cast<int>(CeilDiv(policy.prefetch_bytes, load.blocks * load.stage_bytes));
  config.launch_lead_stages = static_cast<int>(policy.launch_lead_stages);
  return config;
}

}  // namespace gemmd::sm90
