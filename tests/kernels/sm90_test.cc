// Every instantiation and launch shape of the Hopper kernels, whether or not the planner would choose it.
#include "kernels/check.h"
#include "kernels/sm90/dense_launch.h"
#include "kernels/sm90/int4_launch.h"
#include "tensor/reference.h"
#include "tests/support/forced_kernel.h"
#include "tests/support/int4_weights.h"
#include "tests/support/testing.h"

namespace gemmd::sm90 {
namespace {

constexpr MatmulOptions kLinear{.transpose_b = true, .out_dtype = kF32};

template <typename Config>
ForcedKernel Forced(const Config& config) {
  return ForcedKernel([=](const Problem& problem, Stream& stream, Workspace& workspace) {
    return problem.b.dtype == kInt4 ? LaunchInt4(problem, config, {stream, workspace})
                                    : LaunchDense(problem, config, {stream, workspace});
  });
}

class Sm90Test : public testing::Test {
 protected:
  void SetUp() override {
    if (device_ == nullptr || device_->info().compute_capability != 90) GTEST_SKIP() << "no Hopper GPU";
  }

  Device* device_ = TestDevice("cuda");
};

template <typename Config>
void ExpectEveryMainLoop(Device& device, const Config& config, int64_t m, int64_t n, int64_t k) {
  for (const auto& [a, precision] : {std::pair{kFp8, Precision::kDefault},
                                     {kFp8, Precision::kFast},
                                     {kBf16, Precision::kDefault},
                                     {kF16, Precision::kDefault}}) {
    for (const TensorSpec& b : EveryKindOfWeight(n, k, a)) {
      EXPECT_THAT(CheckKernel(device, Forced(config), RandomOperands({{a, {m, k}}, b}),
                              {.transpose_b = true, .precision = precision, .out_dtype = kF32}),
                  IsOk())
          << m;
    }
    const auto expect_dense = [&](const Operands<TensorSpec>& specs, bool transpose_b) {
      EXPECT_THAT(CheckKernel(device, Forced(config), RandomOperands(specs),
                              {.transpose_b = transpose_b, .precision = precision, .out_dtype = kF32}),
                  IsOk())
          << m;
    };
    const int64_t whole_k = RoundUp(k, 16);
    expect_dense({{a, {m, whole_k}}, {a, {n, whole_k}}}, true);
    if (a != kFp8) expect_dense({{a, {m, k}}, {a, {k, RoundUp(n, 8)}}}, false);
    for (const QuantSpec& scales : {QuantSpec{kF32, 128, 128}, QuantSpec{kBf16, 1, 0}}) {
      if (a == kFp8) expect_dense({{a, {m, whole_k}, scales}, {a, {n, whole_k}, scales}}, true);
    }
  }
}

TEST_F(Sm90Test, EverySplitKInstantiation) {
  for (int rows : {16, 32, 64, 128}) {
    ExpectEveryMainLoop(*device_, SplitKConfig{.order = {2, 2}, .rows = rows, .inbox_over_ring = rows > 32},
                        rows + 3, 131, 1700);
  }
}

TEST_F(Sm90Test, EveryPersistentInstantiation) {
  ExpectEveryMainLoop(*device_, PersistentConfig{.clusters = 3}, 300, 132, 900);
}

TEST_F(Sm90Test, PersistentClustersShareTheLastTiles) {
  for (const auto& [m, k] : {std::pair{100, 1100}, {600, 1100}, {770, 130}}) {
    for (DType a : {kFp8, kBf16}) {
      const Operands<Tensor> operands = RandomOperands({{a, {m, k}}, Int4Spec(200, k)});
      for (const PersistentConfig config : {PersistentConfig{2, 2, 2},
                                            {2, 3, 2},
                                            {2, 4, 2},
                                            {2, 5, 2},
                                            {2, 8, 2},
                                            {1, 2, 0, true},
                                            {2, 2, 2, true},
                                            {2, 2, 2, true, false},
                                            {2, 1, 0, false, false}}) {
        EXPECT_THAT(CheckKernel(*device_, Forced(config), operands,
                                {.transpose_b = true, .out_dtype = a == kFp8 ? kF32 : kBf16}),
                    IsOk())
            << config.ranges << config.paired;
      }
    }
  }
}

TEST_F(Sm90Test, UnsplitLongSumsStayWithinTolerance) {
  for (DType a : {kFp8, kBf16, kF16}) {
    for (const TensorSpec& b : {Int4Spec(16, 32768, 128, false, false, kF32), TensorSpec{a, {16, 32768}}}) {
      const Operands<Tensor> operands = RandomOperands({{a, {130, 32768}}, b});
      for (Precision precision : {Precision::kDefault, Precision::kFast}) {
        EXPECT_THAT(CheckKernel(*device_, Forced(PersistentConfig()), operands,
                                {.transpose_b = true, .precision = precision, .out_dtype = kF32}),
                    IsOk());
      }
    }
  }
}

TEST_F(Sm90Test, FoldingSuitsEachChannelsOwnScales) {
  constexpr int kChannels = 8;
  std::vector<double> scales;
  for (double peak : {1e-23, -1e20, 1.0, 3e-5, -7e4, 1e-30, 1e30, 0.0})
    scales.insert(scales.end(), {peak, peak * -0.37});
  for (DType a : {kFp8, kBf16, kF16}) {
    Operands<Tensor> operands =
        RandomOperands({{a, {130, 256}}, Int4Spec(kChannels, 256, 128, true, false, kF32)});
    operands.b =
        With(operands.b, Part::kScales, Numbers(kF32, {2 * int64_t{kChannels}}, scales).part(Part::kValues));
    const MatmulOptions options{.transpose_b = true, .precision = Precision::kFast, .out_dtype = kF32};
    const std::vector<double> exact = Fp64Reference(operands, options).value();
    const std::vector<double> actual =
        RunKernel(*device_, Forced(PersistentConfig()), operands, options).value().Values();
    for (int channel = 0; channel < kChannels; ++channel) {
      const auto column = [&](const std::vector<double>& all) {
        std::vector<double> values;
        for (size_t i = channel; i < all.size(); i += kChannels) values.push_back(all[i]);
        return values;
      };
      EXPECT_LE(RelativeError(column(actual), column(exact)),
                Tolerance(operands.a.spec(), operands.b.spec(), options, kF32))
          << absl::StrCat(a, ", channel ", channel);
    }
  }
}

TEST_F(Sm90Test, PersistentEpiloguesOverSeveralBands) {
  for (const auto& [activation, out] : {std::pair{Activation::kNone, kBf16},
                                        {Activation::kRelu, kF16},
                                        {Activation::kGelu, kF32},
                                        {Activation::kGeluTanh, kF32},
                                        {Activation::kSilu, kF32}}) {
    const int64_t n = activation == Activation::kRelu || activation == Activation::kGelu ? 131 : 136;
    const Operands<Tensor> operands = RandomOperands({{kFp8, {2400, 100}, QuantSpec{.block_rows = 1}},
                                                      Int4Spec(n, 100),
                                                      TensorSpec{out, {2400, n}},
                                                      TensorSpec{kBf16, {n}}});
    const MatmulOptions options{
        .transpose_b = true, .alpha = 100, .beta = -1, .activation = activation, .out_dtype = out};
    EXPECT_THAT(CheckKernel(*device_, Forced(PersistentConfig{.clusters = 7}), operands, options), IsOk());
  }
}

TEST_F(Sm90Test, SixteenBitResultsWithoutC) {
  const Operands<Tensor> operands =
      RandomOperands({.a = {kBf16, {300, 200}}, .b = {kBf16, {200, 200}}, .bias = TensorSpec{kF32, {200}}});
  for (Activation activation : {Activation::kNone, Activation::kSilu}) {
    for (DType out : {kBf16, kF16}) {
      const MatmulOptions options{.transpose_b = true, .activation = activation, .out_dtype = out};
      EXPECT_THAT(CheckKernel(*device_, Forced(PersistentConfig{1, 2, 0, true}), operands, options), IsOk());
      EXPECT_THAT(CheckKernel(*device_, Forced(PersistentConfig{4, 3, 4}), operands, options), IsOk());
      EXPECT_THAT(CheckKernel(*device_, Forced(SplitKConfig{{2, 1}, 64, 2}), operands, options), IsOk());
    }
  }
}

TEST_F(Sm90Test, OnlyTheSumOrderChangesSplitKBits) {
  // The short K leaves some blocks and lanes with nothing to add.
  for (int64_t k : {300, 5000}) {
    const Operands<Tensor> operands = RandomOperands({{kFp8, {41, k}}, Int4Spec(290, k)});
    for (const SumOrder order : {SumOrder{1, 1},
                                 {1, 2},
                                 {1, 4},
                                 {2, 1},
                                 {2, 2},
                                 {2, 4},
                                 {4, 1},
                                 {4, 2},
                                 {3, 2},
                                 {5, 1},
                                 {6, 1},
                                 {8, 1},
                                 {8, 2}}) {
      const Tensor first =
          RunKernel(*device_, Forced(SplitKConfig{.order = order}), operands, kLinear).value();
      EXPECT_THAT(CheckResult(operands, kLinear, first), IsOk());
      for (int tiles = 1; tiles * order.lanes <= 4; ++tiles) {
        for (int rows : {16, 64}) {
          const SplitKConfig config{
              order, rows, tiles, 2 + tiles % 2, /*inbox_over_ring=*/rows == 64, /*prefetch_stages=*/tiles};
          EXPECT_EQ(RunKernel(*device_, Forced(config), operands, kLinear).value(), first)
              << order.ranges << order.lanes << tiles << rows;
        }
      }
    }
  }
}

}  // namespace
}  // namespace gemmd::sm90
