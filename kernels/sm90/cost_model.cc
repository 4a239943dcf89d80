// The constants were fitted to 5,400 timed launches on some thirty weights. On those, the choice is on
// average within 3% of the fastest launch.
#include "kernels/sm90/cost_model.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace gemmd::sm90 {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// Times are in nanoseconds.
constexpr double kBytesPerNanosecond = 3400;  // Above memory's rate, since blending adds to it.
constexpr double kSplitKStart = 860;
constexpr double kStoreRow = 16.4;
constexpr double kSendRow = 4.7;  // For each warpgroup's sums, if they go to another block.
constexpr double kEachRange = 35;
constexpr double kPersistentStart = 2100;
constexpr double kStoreTallTile = 760;
constexpr double kExchangeEachRange = 1470;

// How many clusters of each size fit 132 multiprocessors, since a cluster must lie within one GPC. Cards of
// one model differ in this, so asking the driver would let their results differ too.
constexpr std::array kClustersIn132 = {0, 132, 66, 39, 30, 22, 17, 15, 15};

// Each is the best for some weight of 65 to 512 rows.
constexpr std::array kManyRowShapes = {SplitKConfig{.order = {1, 1}, .tiles = 2},
                                       SplitKConfig{.order = {1, 2}},
                                       SplitKConfig{.order = {2, 1}},
                                       SplitKConfig{.order = {2, 2}},
                                       SplitKConfig{.order = {3, 2}},
                                       SplitKConfig{.order = {3, 1}, .tiles = 2},
                                       SplitKConfig{.order = {4, 2}}};

void KeepFaster(LaunchChoice& best, const LaunchChoice& other) {
  if (other.nanoseconds < best.nanoseconds) best = other;
}

}  // namespace

int CostModel::ResidentClusters(int blocks) const {
  return std::max(kClustersIn132[blocks] * processors_ / 132, 1);
}

double CostModel::WithMemory(double arithmetic) const {
  const double memory =
      static_cast<double>(shape_.tiles * shape_.steps) * shape_.slot_bytes / kBytesPerNanosecond;
  return std::cbrt(arithmetic * arithmetic * arithmetic + memory * memory * memory);
}

double CostModel::Predict(const SplitKConfig& config, int64_t m) const {
  const auto [ranges, lanes] = config.order;
  const int64_t blocks_that_fit = WarpsThatFit(SplitKRegisters(config.rows, shape_.boxes)) / config.warps();
  // A grid has at most 65,535 rows of blocks.
  if (blocks_that_fit == 0 || CeilDiv(m, config.rows) > UINT16_MAX ||
      SplitKMemory(config, shape_).total_bytes > SharedBytesFor(1)) {
    return kNever;
  }
  // On the busiest multiprocessor.
  const int64_t blocks =
      CeilDiv(CeilDiv(shape_.tiles, config.tiles) * CeilDiv(m, config.rows), ResidentClusters(ranges));
  const int64_t warpgroups = std::min(blocks, blocks_that_fit) * config.warpgroups();
  const int64_t steps = blocks * config.warpgroups() * CeilDiv(shape_.steps, int64_t{ranges} * lanes);

  double step = config.rows > kMergeRows ? times_.strip : times_.few_rows + times_.each_row * config.rows;
  // At 64 rows of two boxes, only blocks of one warpgroup have the registers to share a multiprocessor.
  if (config.warpgroups() == 1 && (config.rows != 64 || shape_.boxes == 1)) step *= times_.lone;
  if (warpgroups == 1) step *= times_.lone;
  const double arithmetic = static_cast<double>(steps) * step;
  const double sending = kSendRow * static_cast<double>(warpgroups) / (ranges > 1 ? 1 : 2);
  const double tail = (kStoreRow + sending) * config.rows + kEachRange * ranges;
  return kSplitKStart + WithMemory(arithmetic) + static_cast<double>(CeilDiv(blocks, blocks_that_fit)) * tail;
}

LaunchChoice CostModel::BestTiles(int64_t m, SumOrder order) const {
  const auto rows = static_cast<int>(std::bit_ceil<uint64_t>(std::max<int64_t>(m, 16)));
  LaunchChoice best{SplitKConfig(), kNever};
  for (SplitKConfig config{order, rows}; config.warpgroups() <= 4; ++config.tiles) {
    config.inbox_over_ring = rows > 16;
    KeepFaster(best, {config, Predict(config, m)});
  }
  return best;
}

SumOrder CostModel::ChooseSumOrder() const {
  SumOrder best;
  double least = kNever;
  for (int ranges : {1, 2, 4, 5, 6, 8}) {
    for (int lanes : {1, 2, 4}) {
      // Splitting further only adds work, once each multiprocessor has six sums or a sum has no steps.
      const int sums = ranges * lanes;
      if (sums > 1 && (sums > shape_.steps || shape_.tiles * sums > int64_t{6} * processors_)) continue;
      // Small batches are the commoner, and count double.
      const double few = BestTiles(kTypicalRows, {ranges, lanes}).nanoseconds;
      const double score = few * few * BestTiles(kMergeRows, {ranges, lanes}).nanoseconds;
      if (score >= least) continue;
      least = score;
      best = {ranges, lanes};
    }
  }
  return best;
}

LaunchChoice CostModel::ForFewRows(int64_t m, SumOrder order) const {
  const auto [config, nanoseconds] = BestTiles(m, order);
  return {SizeRing(std::get<SplitKConfig>(config), m, shape_, processors_), nanoseconds};
}

double CostModel::Predict(const PersistentConfig& config, int64_t m) const {
  const TileGrid grid(m, shape_.tiles * kTileChannels, config);
  const auto tile_time = [&](int64_t index, int ranges) {
    const bool tall = grid.height == 2 && index < grid.full_tiles();
    const double step = 2 * (tall ? times_.tall : times_.persistent_strip);
    const double end = ranges == 1 ? kStoreTallTile : kExchangeEachRange * ranges;
    return static_cast<double>(CeilDiv(shape_.steps, ranges)) * step + (tall ? end : end / 2);
  };
  const int64_t blocks = int64_t{config.clusters} * config.ranges;
  const int64_t waves = (grid.tiles() - config.split_tiles) / blocks;
  const auto waves_time = [&](int64_t block) {
    const int64_t full = std::min(CeilDiv(std::max<int64_t>(grid.full_tiles() - block, 0), blocks), waves);
    return static_cast<double>(full) * tile_time(0, 1) +
           static_cast<double>(waves - full) * tile_time(grid.tiles(), 1);
  };
  // The tiles that are left go to the last blocks.
  const int64_t left = grid.tiles() - waves * blocks;
  const int ranges = config.split_tiles > 0 ? config.ranges : 1;
  const double last = left == 0 ? 0 : waves_time(blocks - left * ranges) + tile_time(waves * blocks, ranges);
  return kPersistentStart + WithMemory(std::max(waves_time(0), last));
}

LaunchChoice CostModel::BestPersistent(int64_t m) const {
  LaunchChoice best{PersistentConfig(), kNever};
  for (bool tall : {true, false}) {
    for (int ranges : {1, 2, 3, 4, 5, 8}) {
      const int resident = ResidentClusters(ranges);
      PersistentConfig config{.ranges = ranges, .tall = tall};
      // Pairs may add a column of tiles, which is too much for a narrow weight, and no use if all are split.
      config.paired = pairs_ && ranges <= 2 && processors_ % 2 == 0 &&
                      (shape_.tiles > 8 || CeilDiv(shape_.tiles, 2) % 2 == 0) &&
                      (ranges == 1 || TileGrid(m, shape_.tiles * kTileChannels, config).tiles() > resident);
      const int64_t tiles = TileGrid(m, shape_.tiles * kTileChannels, config).tiles();
      config.clusters = static_cast<int>(std::min<int64_t>(resident, tiles));
      config.split_tiles = ranges == 1 ? 0 : tiles % (int64_t{resident} * ranges);
      if (ranges > 1 && (config.split_tiles == 0 || config.split_tiles > resident || ranges > shape_.steps))
        continue;
      if (config.paired && ranges == 1) config = {config.clusters / 2, 2, 0, true, tall};
      KeepFaster(best, {config, Predict(config, m)});
    }
  }
  return best;
}

LaunchChoice CostModel::ForManyRows(int64_t m) const {
  LaunchChoice best = BestPersistent(m);
  for (int rows : {64, 128}) {
    for (SplitKConfig config : kManyRowShapes) {
      config.rows = rows;
      config.inbox_over_ring = true;
      KeepFaster(best, {config, Predict(config, m)});
    }
  }
  if (auto* config = std::get_if<SplitKConfig>(&best.config))
    *config = SizeRing(*config, m, shape_, processors_);
  return best;
}

}  // namespace gemmd::sm90
