// Chooses a kernel, its tiles and its split of K, by predicting the time of each. Pure functions.
#pragma once

#include <optional>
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
  // For each byte that multiprocessors load from L2, all together. Zero if arithmetic always takes longer.
  double loaded_byte = 0;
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
  // Blends in the times to load `loaded_bytes` from L2, and to read the weight `passes` times from memory.
  // The three overlap, but not perfectly.
  double WithTransfers(double arithmetic, int64_t m, double loaded_bytes, double passes) const;
  // From L2, when so many tiles of weights and rows of activations each go along all of K.
  double LoadedBytes(int64_t weight_tiles, int64_t activation_rows) const;
  // Infinite if a block does not fit a multiprocessor.
  double Predict(const SplitKConfig& config, int64_t m) const;
  double Predict(const PersistentConfig& config, int64_t m) const;
  // Lacks its ring.
  LaunchChoice BestTiles(int64_t m, SumOrder order) const;
  // Deals the tiles out, given whether they are split, paired and tall. Not every such choice can.
  std::optional<PersistentConfig> Cover(int64_t m, PersistentConfig config) const;
  LaunchChoice BestPersistent(int64_t m) const;

  WeightSteps shape_;
  StepTimes times_;
  int processors_;
  bool pairs_;
};

}  // namespace gemmd::sm90
