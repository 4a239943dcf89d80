// Chooses a tile and a split of K, by predicting the time of each. Pure functions.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/mma/shape.h"
#include "kernels/sm80/tiles.h"

namespace gemmd::sm80 {

class CostModel {
 public:
  CostModel(WeightKind weights, int64_t n, int64_t k, int processors)
      : weights_(weights), n_(n), k_(k), processors_(processors) {}

  // The best split for any number of rows up to kMergeRows.
  int RangesForFewRows() const;

  // The best tile, and unless `ranges` is given, the best split.
  LaunchConfig Choose(int64_t m, std::optional<int> ranges) const;

  // As on an H100 with this many multiprocessors, and the weight not in L2.
  double Nanoseconds(int64_t m, const LaunchConfig& config) const;

 private:
  LaunchConfig BestTile(int64_t m, int ranges) const;

  WeightKind weights_;
  int64_t n_;
  int64_t k_;
  int processors_;
};

}  // namespace gemmd::sm80
