#include "kernels/sm90/many_rows.h"

#include <array>

namespace gemmd::sm90 {
namespace {

// What a tile of this many rows costs a multiprocessor, in nanoseconds on an H100. Taller tiles convert each
// weight for more rows, and shorter ones leave less of the last wave idle.
struct TileCost {
  int rows;
  int unit_float8;  // For each unit of weights.
  int unit_16_bit;
  int fixed;  // For each block: starting, adding up and storing.
};
constexpr std::array kSplitKCosts = {TileCost{64, 180, 240, 2500}, TileCost{128, 245, 435, 3800}};
constexpr TileCost kPersistentCost{kPersistentRows, 395, 800, 5500};
constexpr int kSplitNanoseconds = 500;  // The extra for adding across blocks.

// Each has two warpgroups.
constexpr std::array kShapes = {SplitKConfig{.order = {1, 1}, .tiles = 2}, SplitKConfig{.order = {1, 2}},
                                SplitKConfig{.order = {2, 2}}};

}  // namespace

std::optional<SplitKConfig> ChooseForManyRows(int64_t m, const PackedInt4Layout& layout, DType activations,
                                              int processors) {
  const auto predict = [&](const TileCost& cost, int tiles, SumOrder order) {
    const int64_t blocks = CeilDiv(m, cost.rows) * CeilDiv(layout.tiles, tiles) * order.ranges;
    const int64_t units = RoundUp(CeilDiv(layout.units, order.ranges), order.lanes) * tiles;
    const int64_t block = units * (IsFloat8(activations) ? cost.unit_float8 : cost.unit_16_bit) + cost.fixed +
                          (order.ranges - 1) * kSplitNanoseconds;
    return CeilDiv(blocks, processors) * block;
  };
  std::optional<SplitKConfig> best;
  int64_t least = predict(kPersistentCost, kPersistentTiles, {});
  for (const TileCost& cost : kSplitKCosts) {
    for (SplitKConfig config : kShapes) {
      config.rows = cost.rows;
      const int64_t time = predict(cost, config.tiles, config.order);
      // A grid has at most 65,535 rows of blocks.
      if (time >= least || CeilDiv(m, cost.rows) > UINT16_MAX) continue;
      least = time;
      best = SizeRing(config, m, layout, activations, processors);
    }
  }
  return best;
}

}  // namespace gemmd::sm90
