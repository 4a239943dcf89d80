#include "kernels/sm80/cost_model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "tensor/portability.h"

namespace gemmd::sm80 {
namespace {

constexpr std::array kSplits = {1, 2, 3, 4, 6, 8, 12, 16, 32};

// Fitted on an H100, with the tiles' own times. In nanoseconds and bytes.
constexpr double kLaunch = 1200;
constexpr double kWeightBytesPerNanosecond = 3200;
constexpr double kAddingLaunch = 1740;
constexpr double kPartialSumBytesPerNanosecond = 3900;

// The split of `k` with the least `cost`. No range is empty.
template <typename Cost>
int BestSplit(int64_t k, Cost cost) {
  int best = 1;
  double least = std::numeric_limits<double>::infinity();
  for (const int ranges : kSplits) {
    if (ranges > CeilDiv(k, kUnitK)) break;
    if (const double time = cost(ranges); time < least) {
      least = time;
      best = ranges;
    }
  }
  return best;
}

}  // namespace

int CostModel::RangesForFewRows() const {
  return BestSplit(k_, [&](int ranges) {
    const LaunchConfig fewest = BestTile(kOctetRows, ranges);
    const auto blocks = static_cast<double>(CeilDiv(n_, kTiles[fewest.tile].channels) * ranges);
    // By the product, a tenth more time counts the same at either end. Idle multiprocessors count against a
    // split too, since the busy ones are slower on older GPUs than the times say.
    return Nanoseconds(kOctetRows, fewest) * Nanoseconds(kMergeRows, BestTile(kMergeRows, ranges)) /
           std::sqrt(std::min(blocks / processors_, 1.0));
  });
}

LaunchConfig CostModel::Choose(int64_t m, std::optional<int> ranges) const {
  if (!ranges) ranges = BestSplit(k_, [&](int split) { return Nanoseconds(m, BestTile(m, split)); });
  return BestTile(m, *ranges);
}

LaunchConfig CostModel::BestTile(int64_t m, int ranges) const {
  auto tiles = std::views::iota(0, static_cast<int>(kTiles.size())) |
               std::views::filter([&](int tile) { return kTiles[tile].weights == weights_; });
  return {std::ranges::min(tiles, {}, [&](int tile) { return Nanoseconds(m, {tile, ranges}); }), ranges};
}

double CostModel::Nanoseconds(int64_t m, const LaunchConfig& config) const {
  const Tile& tile = kTiles[config.tile];
  const TileTimes& times = tile.times;
  const auto units = static_cast<double>(CeilDiv(CeilDiv(k_, kUnitK), config.ranges));
  // The busiest multiprocessor runs its blocks in rounds of as many as it holds.
  const int64_t blocks =
      CeilDiv(CeilDiv(m, tile.rows) * CeilDiv(n_, tile.channels) * config.ranges, processors_);
  const int64_t rounds = CeilDiv(blocks, times.resident);
  const double computing = rounds * units * times.alone + (blocks - rounds) * units * times.shared;
  const double reading = (weights_ == WeightKind::kInt4 ? 0.5 : 2.0) * n_ * k_ / kWeightBytesPerNanosecond;
  const double partial_sum_bytes = 4.0 * config.ranges * m * n_;
  const double adding =
      config.ranges > 1 ? kAddingLaunch + partial_sum_bytes / kPartialSumBytesPerNanosecond : 0;
  // Computing and reading overlap, but not fully.
  return kLaunch + rounds * times.block + std::hypot(computing, reading) + adding;
}

}  // namespace gemmd::sm80
