// The constants were fitted to timed launches: some thirty INT4 weights, and 160 dense products. On those,
// the choice is on average about 3% behind the fastest launch.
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
// Memory is this much slower for a dense weight, if it is read only 128 bytes of a row at a time.
constexpr double kOneLane = 1.05;
constexpr int64_t kStaysInL2 = 24 * kMiB;
constexpr double kSplitKStart = 860;
constexpr double kLateStart = 1000;
constexpr double kStoreRow = 16.4;
constexpr double kSendRow = 4.7;  // For each warpgroup's sums, if they go to another block.
constexpr double kEachRange = 35;
constexpr double kPersistentStart = 2100;
constexpr double kStoreTallTile = 760;
constexpr double kExchangeEachRange = 1470;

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

double CostModel::WithTransfers(double arithmetic, int64_t m, double loaded_bytes, double passes) const {
  auto bytes = static_cast<double>(shape_.tiles * shape_.steps * shape_.slot_bytes);
  if (shape_.dense) {
    // A, and a 16-bit D. Mixed in among the weights, each of their bytes costs about two.
    const int64_t others = m * (shape_.steps * kSwizzleBytes + 2 * shape_.tiles * kTileChannels);
    bytes = bytes * passes + 2 * static_cast<double>(others);
  }
  const auto cube = [](double time) { return time * time * time; };
  const double busy = cube(arithmetic);
  const double loading = cube(loaded_bytes * times_.loaded_byte);
  return std::cbrt(std::sqrt(busy * busy + loading * loading) + cube(bytes / kBytesPerNanosecond));
}

double CostModel::LoadedBytes(int64_t weight_tiles, int64_t activation_rows) const {
  return static_cast<double>(shape_.steps) *
         static_cast<double>(weight_tiles * shape_.slot_bytes +
                             activation_rows * shape_.boxes * kSwizzleBytes);
}

double CostModel::Predict(const SplitKConfig& config, int64_t m) const {
  const auto [ranges, lanes] = config.order;
  const int64_t blocks_that_fit = WarpsThatFit(SplitKRegisters(config.rows, shape_.boxes)) / config.warps();
  const int64_t across = CeilDiv(shape_.tiles, config.tiles);
  const int64_t down = CeilDiv(m, config.rows);
  // A grid has at most 65,535 rows of blocks.
  if (blocks_that_fit == 0 || down > UINT16_MAX ||
      SplitKMemory(config, shape_).total_bytes > SharedBytesFor(1)) {
    return kNever;
  }
  // On the busiest multiprocessor.
  const int64_t blocks = CeilDiv(across * down, ResidentClusters(ranges, processors_));
  const int64_t warpgroups = std::min(blocks, blocks_that_fit) * config.warpgroups();
  const int64_t steps = blocks * config.warpgroups() * CeilDiv(shape_.steps, int64_t{ranges} * lanes);

  double step = config.rows > kMergeRows ? times_.strip : times_.few_rows + times_.each_row * config.rows;
  // At 64 rows of two boxes, only blocks of one warpgroup have the registers to share a multiprocessor.
  if (config.warpgroups() == 1 && (config.rows != 64 || shape_.boxes == 1)) step *= times_.lone;
  if (warpgroups == 1) step *= times_.lone;
  double arithmetic = static_cast<double>(steps) * step;
  // Such a ring takes a whole multiprocessor, so the next kernel cannot start beside it, or on an idle one.
  if (shape_.dense && m <= kMergeRows && blocks == 1 && config.warpgroups() > 1 &&
      2 * across * ranges > processors_)
    arithmetic += kLateStart;
  const double sending = kSendRow * static_cast<double>(warpgroups) / (ranges > 1 ? 1 : 2);
  const double tail = (kStoreRow + sending) * config.rows + kEachRange * ranges;
  const double run =
      WithTransfers(arithmetic, m, LoadedBytes(shape_.tiles * down, across * m), lanes == 1 ? kOneLane : 1);
  return kSplitKStart + run + static_cast<double>(CeilDiv(blocks, blocks_that_fit)) * tail;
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
  const int64_t most_sums = int64_t{shape_.dense ? 8 : 6} * processors_;
  SumOrder best;
  double least = kNever;
  for (int ranges : {1, 2, 4, 5, 6, 8}) {
    for (int lanes : {1, 2, 4}) {
      // Splitting further only adds work, once each multiprocessor has enough sums or a sum has no steps.
      const int sums = ranges * lanes;
      if (sums > 1 && (sums > shape_.steps || shape_.tiles * sums > most_sums)) continue;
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
  // A pair loads its activations once, except for split tiles.
  const int64_t shared = config.paired ? (grid.tiles() - config.split_tiles) / 2 : 0;
  const int64_t tile_rows = CeilDiv(m, grid.tiles() / grid.across);
  const double loaded = LoadedBytes(2 * grid.tiles(), (grid.tiles() - shared) * tile_rows);
  // Each band reads the weight anew, and so does an odd strip.
  const int64_t passes = shape_.tiles * shape_.steps * shape_.slot_bytes <= kStaysInL2
                             ? 1
                             : CeilDiv(grid.strips / grid.height, kBandTiles) + grid.strips % grid.height;
  return kPersistentStart +
         WithTransfers(std::max(waves_time(0), last), m, loaded, static_cast<double>(passes));
}

std::optional<PersistentConfig> CostModel::Cover(int64_t m, PersistentConfig config) const {
  const int resident = ResidentClusters(config.ranges, processors_);
  const int64_t tiles = TileGrid(m, shape_.tiles * kTileChannels, config).tiles();
  config.clusters = static_cast<int>(std::min<int64_t>(resident, tiles));
  if (config.paired && (!pairs_ || config.ranges > 2 || processors_ % 2 != 0)) return std::nullopt;
  if (config.ranges == 1)
    return config.paired ? PersistentConfig{config.clusters / 2, 2, 0, true, config.tall} : config;
  config.split_tiles = tiles % (int64_t{resident} * config.ranges);
  if (config.split_tiles == 0 || config.split_tiles > resident || config.ranges > shape_.steps)
    return std::nullopt;
  // Pairs are no use if every tile is split.
  if (config.paired && tiles <= resident) return std::nullopt;
  return config;
}

LaunchChoice CostModel::BestPersistent(int64_t m) const {
  LaunchChoice best{PersistentConfig(), kNever};
  for (bool tall : {true, false}) {
    for (int ranges : {1, 2, 3, 4, 5, 8}) {
      for (bool paired : {true, false}) {
        if (const auto config = Cover(m, {.ranges = ranges, .paired = paired, .tall = tall}))
          KeepFaster(best, {*config, Predict(*config, m)});
      }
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
