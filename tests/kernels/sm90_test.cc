// Every instantiation and launch shape of the Hopper kernels, whether or not the planner would choose it.
#include <functional>

#include "kernels/check.h"
#include "kernels/sm90/persistent.h"
#include "kernels/sm90/split_k.h"
#include "tests/support/testing.h"

namespace gemmd::sm90 {
namespace {

constexpr MatmulOptions kLinear{.transpose_b = true, .out_dtype = kF32};

class Forced final : public Kernel {
 public:
  explicit Forced(const SplitKConfig& config)
      : launch_([=](const Problem& problem, Stream& stream, Workspace& workspace) {
          return LaunchSplitK(problem, config, true, stream, workspace);
        }) {}

  // The persistent kernel, on this many blocks.
  explicit Forced(int blocks)
      : launch_([=](const Problem& problem, Stream& stream, Workspace& workspace) {
          return LaunchPersistent(problem, blocks, true, stream, workspace);
        }) {}

  std::string_view name() const override { return "forced"; }
  std::string_view description() const override { return ""; }
  std::vector<Example> Examples() const override { return {}; }
  absl::StatusOr<Plan> MakePlan(const Problem& /*problem*/) const override { return Plan{this}; }
  absl::Status Run(const Problem& problem, const Plan& /*plan*/, Stream& stream,
                   Workspace& workspace) const override {
    return launch_(problem, stream, workspace);
  }

 private:
  std::function<absl::Status(const Problem&, Stream&, Workspace&)> launch_;
};

class Sm90Test : public testing::Test {
 protected:
  void SetUp() override {
    if (device_ == nullptr || device_->info().compute_capability != 90) GTEST_SKIP() << "no Hopper GPU";
  }

  Device* device_ = TestDevice("cuda");
};

TEST_F(Sm90Test, EverySplitKInstantiation) {
  for (DType a : {kFp8, kBf16, kF16}) {
    for (int rows : {8, 16, 32, 64, 128}) {
      for (int64_t group : {32, 64, 128, 256}) {
        const Operands<Tensor> operands =
            RandomOperands({{a, {rows + 3, 1700}}, Int4Spec(131, 1700, group, true)});
        EXPECT_THAT(
            CheckKernel(*device_,
                        Forced(SplitKConfig{.order = {2, 2}, .rows = rows, .inbox_over_ring = rows > 32}),
                        operands, kLinear),
            IsOk())
            << rows;
      }
    }
  }
}

TEST_F(Sm90Test, EveryPersistentInstantiation) {
  for (DType a : {kFp8, kBf16, kF16}) {
    for (int64_t group : {32, 64, 128, 256}) {
      const Operands<Tensor> operands = RandomOperands({{a, {300, 900}}, Int4Spec(131, 900, group, true)});
      EXPECT_THAT(CheckKernel(*device_, Forced(3), operands, kLinear), IsOk());
    }
  }
}

TEST_F(Sm90Test, PersistentEpiloguesOverSeveralBands) {
  for (const auto& [activation, out] : {std::pair{Activation::kNone, kBf16},
                                        {Activation::kRelu, kF16},
                                        {Activation::kGelu, kF32},
                                        {Activation::kGeluTanh, kF32},
                                        {Activation::kSilu, kF32}}) {
    const int64_t n = out == kF16 ? 131 : 130;
    const Operands<Tensor> operands = RandomOperands({{kFp8, {2400, 100}, QuantSpec{.block_rows = 1}},
                                                      Int4Spec(n, 100),
                                                      TensorSpec{out, {2400, n}},
                                                      TensorSpec{kBf16, {n}}});
    const MatmulOptions options{
        .transpose_b = true, .alpha = 100, .beta = -1, .activation = activation, .out_dtype = out};
    EXPECT_THAT(CheckKernel(*device_, Forced(7), operands, options), IsOk());
  }
}

TEST_F(Sm90Test, OnlyTheSumOrderChangesSplitKBits) {
  // The short K leaves some blocks and lanes with nothing to add.
  for (int64_t k : {300, 5000}) {
    const Operands<Tensor> operands = RandomOperands({{kFp8, {41, k}}, Int4Spec(290, k)});
    for (const SumOrder order :
         {SumOrder{1, 1}, {1, 2}, {1, 4}, {2, 1}, {2, 2}, {2, 4}, {4, 1}, {4, 2}, {8, 1}, {8, 2}}) {
      const Tensor first =
          RunKernel(*device_, Forced(SplitKConfig{.order = order}), operands, kLinear).value();
      EXPECT_THAT(CheckResult(operands, kLinear, first), IsOk());
      for (int tiles = 1; tiles * order.lanes <= 4; ++tiles) {
        for (int rows : {16, 64}) {
          const SplitKConfig config{
              order, rows, tiles, 2 + tiles % 2, /*inbox_over_ring=*/rows == 64, /*prefetch_steps=*/tiles};
          EXPECT_EQ(RunKernel(*device_, Forced(config), operands, kLinear).value(), first)
              << order.ranges << order.lanes << tiles << rows;
        }
      }
    }
  }
}

}  // namespace
}  // namespace gemmd::sm90
