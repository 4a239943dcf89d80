// Chooses a kernel, its tiles and its split of K, by predicting the time of each. Pure functions.
#pragma once

#include <variant>

#include "kernels/sm90/persistent_config.h"
#include "kernels/sm90/split_k_config.h"

namespace gemmd::sm90 {

// How long a multiprocessor takes over one step of one tile, in nanoseconds on an H100.
struct StepTimes {
  double few_rows;  // Up to 64 rows: this, and `each_row` for each.
  double each_row;
  double strip;  // 128 rows, in each kernel.
  double persistent_strip;
  double tall;  // 256 rows.
  // A factor for a block of one warpgroup, and again if it is alone: nothing then fills its waits.
  double lone;
};

struct LaunchChoice {
  std::variant<SplitKConfig, PersistentConfig> config;
  double nanoseconds;
};

class CostModel {
 public:
  // `shape` is the split-K kernel's. With `pairs`, the persistent kernel's blocks share activations if they
  // can.
  CostModel(const WeightSteps& shape, const StepTimes& times, int processors, bool pairs = false)
      : shape_(shape), times_(times), processors_(processors), pairs_(pairs) {}

  // The best order for any number of rows up to kMergeRows.
  SumOrder ChooseSumOrder() const;
  LaunchChoice ForFewRows(int64_t m, SumOrder order) const;
  LaunchChoice ForManyRows(int64_t m) const;

 private:
  // Blends in the time to read the weight. The two overlap, but not perfectly.
  double WithMemory(double arithmetic) const;
  // Infinite if a block does not fit a multiprocessor.
  double Predict(const SplitKConfig& config, int64_t m) const;
  double Predict(const PersistentConfig& config, int64_t m) const;
  // Lacks its ring.
  LaunchChoice BestTiles(int64_t m, SumOrder order) const;
  LaunchChoice BestPersistent(int64_t m) const;
  int ResidentClusters(int blocks) const;

  WeightSteps shape_;
  StepTimes times_;
  int processors_;
  bool pairs_;
};

}  // namespace gemmd::sm90
