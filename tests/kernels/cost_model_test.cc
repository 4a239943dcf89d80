#include "kernels/sm90/cost_model.h"

#include <cmath>

#include "kernels/sm90/dense_launch.h"
#include "kernels/sm90/int4_launch.h"
#include "tests/support/testing.h"

namespace gemmd::sm90 {
namespace {

constexpr StepTimes kTimes{112, 0.94, 240, 264, 394, 1.12};

WeightSteps StepsOf(const TensorSpec& weight, DType activations = kFp8) {
  return Int4Steps(PackedInt4Layout(TensorView::Of(weight)), activations);
}

WeightSteps Fp8Steps(int64_t n, int64_t k) {
  return {CeilDiv(n, kTileChannels), CeilDiv(k, kSwizzleBytes), kDenseSlotBytes, 1, /*dense=*/true};
}

CostModel H100(int64_t n, int64_t k) { return {StepsOf(Int4Spec(n, k)), kTimes, 132}; }

void ExpectFits(const SplitKConfig& config, int64_t /*m*/, const WeightSteps& shape, int /*processors*/) {
  EXPECT_LE(SplitKMemory(config, shape).total_bytes, SharedBytesFor(1));
  EXPECT_LE(config.warps(), WarpsThatFit(SplitKRegisters(config.rows, shape.boxes)));
}

void ExpectFits(const PersistentConfig& config, int64_t m, const WeightSteps& shape, int processors) {
  const int64_t whole_tiles = TileGrid(m, shape.tiles * kTileChannels, config).tiles() - config.split_tiles;
  EXPECT_LE(config.clusters * config.ranges, processors);
  EXPECT_LE(config.split_tiles, config.clusters);
  // Every block has a tile.
  EXPECT_TRUE(whole_tiles >= int64_t{config.clusters} * config.ranges ||
              config.split_tiles == config.clusters);
  if (config.paired) EXPECT_TRUE(config.ranges == 2 && whole_tiles % 2 == 0);
}

TEST(CostModelTest, EveryChoiceFitsTheGpu) {
  for (int processors : {16, 114, 132}) {
    for (const auto& [activations, dense] : {std::pair{kFp8, false}, {kBf16, false}, {kFp8, true}}) {
      for (int64_t n = 1; n < 300000; n += n / 3 + 1) {
        for (int64_t k : {1, 200, 768, 4096, 28672}) {
          const WeightSteps shape =
              dense ? Fp8Steps(n, k) : StepsOf(Int4Spec(n, k, 32, true, false, kF32), activations);
          const CostModel model(shape, kTimes, processors, /*pairs=*/n % 2 == 0);
          for (int64_t m : {1, 17, 64, 65, 200, 300, 1000, 10000000}) {
            const LaunchChoice choice =
                m <= kMergeRows ? model.ForFewRows(m, model.ChooseSumOrder()) : model.ForManyRows(m);
            EXPECT_TRUE(std::isfinite(choice.nanoseconds));
            std::visit([&](const auto& config) { ExpectFits(config, m, shape, processors); }, choice.config);
            ASSERT_FALSE(HasFailure()) << m << 'x' << n << 'x' << k << " on " << processors;
          }
        }
      }
    }
  }
}

TEST(CostModelTest, OnlyNarrowWeightsSplitK) {
  EXPECT_GE(H100(512, 4096).ChooseSumOrder().ranges, 4);
  EXPECT_EQ(H100(4096, 4096).ChooseSumOrder(), SumOrder(2, 2));
  EXPECT_EQ(H100(28672, 4096).ChooseSumOrder(), SumOrder(1, 1));
}

TEST(CostModelTest, ADenseRingTakesAWholeMultiprocessorOnlyInOneWave) {
  const auto bytes = [](int64_t n) {
    const WeightSteps shape = Fp8Steps(n, 4096);
    return SplitKMemory(SizeRing({.order = {1, 2}, .rows = 64}, 64, shape, 132), shape).total_bytes;
  };
  EXPECT_GT(bytes(6144), SharedBytesFor(2));
  EXPECT_LE(bytes(28672), SharedBytesFor(2));
}

TEST(CostModelTest, LargerTilesWinOnceTheyFillTheGpu) {
  EXPECT_EQ(std::get<SplitKConfig>(H100(4096, 4096).ForManyRows(256).config).rows, 128);
  EXPECT_EQ(std::get<PersistentConfig>(H100(4096, 4096).ForManyRows(4096).config).split_tiles, 0);
}

TEST(CostModelTest, AHalfEmptyLastWaveSplitsK) {
  const auto config = std::get<PersistentConfig>(H100(6144, 4096).ForManyRows(1024).config);
  EXPECT_EQ(config.ranges, 2);
  EXPECT_EQ(config.split_tiles, 4 * 48 - 132);
}

}  // namespace
}  // namespace gemmd::sm90
