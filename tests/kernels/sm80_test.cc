// Every instantiation of the Ampere kernel, whether or not the planner would choose it, and the planner.
#include <set>

#include "kernels/check.h"
#include "kernels/execution.h"
#include "kernels/sm80/cost_model.h"
#include "kernels/sm80/launch.h"
#include "kernels/sm80/mma_kernel.h"
#include "tensor/reference.h"
#include "tests/support/forced_kernel.h"
#include "tests/support/testing.h"

namespace gemmd::sm80 {
namespace {

constexpr MatmulOptions kLinear{.transpose_b = true, .out_dtype = kF32};

ForcedKernel Forced(const LaunchConfig& config) {
  return ForcedKernel([=](const Problem& problem, Stream& stream, Workspace& workspace) {
    return Launch(problem, config, stream, workspace);
  });
}

class Sm80Test : public testing::Test {
 protected:
  void SetUp() override {
    if (device_ == nullptr) GTEST_SKIP() << "no GPU";
  }

  // Every tile that takes the weight must be right, and give the same bits.
  void ExpectEveryTile(const Operands<TensorSpec>& specs, const MatmulOptions& options, int ranges) {
    const Operands<Tensor> operands = RandomOperands(specs);
    std::optional<Tensor> first;
    for (int tile = 0; tile < std::ssize(kTiles); ++tile) {
      if ((kTiles[tile].weights == WeightKind::kInt4) != (specs.b.dtype == kInt4)) continue;
      const Tensor result = RunKernel(*device_, Forced({tile, ranges}), operands, options).value();
      if (!first) first = result;
      EXPECT_EQ(result, *first) << "tile " << tile << ", " << ranges << " ranges of " << specs.b.ToString();
    }
    EXPECT_THAT(CheckResult(operands, options, *first), IsOk()) << ranges << " ranges";
  }

  Device* device_ = TestDevice("cuda");
};

TEST_F(Sm80Test, EveryDenseInstantiation) {
  for (DType dtype : {kBf16, kF16}) {
    for (int ranges : {1, 3}) {
      ExpectEveryTile({{dtype, {131, 840}}, {dtype, {267, 840}}}, kLinear, ranges);
      ExpectEveryTile({{dtype, {131, 837}}, {dtype, {837, 264}}}, {.out_dtype = kF32}, ranges);
    }
  }
}

TEST_F(Sm80Test, EveryInt4Instantiation) {
  // The last unit is whole, or only its first half is stored. Three ranges start inside the longer groups.
  for (const auto& [k, ranges] : {std::pair{1024, 1}, {901, 3}}) {
    for (DType a : {kBf16, kF16}) {
      for (const TensorSpec& b :
           {Int4Spec(131, k, 32, true, false, kF32), Int4Spec(131, k, 64, true, true, kF16),
            Int4Spec(131, k, 128), Int4Spec(131, k, 384, true, false, kF32), Int4Spec(131, k, 0)}) {
        ExpectEveryTile({{a, {67, k}}, b}, kLinear, ranges);
      }
    }
  }
}

TEST_F(Sm80Test, EpiloguesOverSeveralBands) {
  for (const auto& [activation, out] :
       {std::pair{Activation::kNone, kBf16}, {Activation::kRelu, kF16}, {Activation::kGelu, kF32}}) {
    for (const TensorSpec& b : {TensorSpec{kBf16, {131, 136}}, Int4Spec(131, 136)}) {
      for (int ranges : {1, 2}) {
        ExpectEveryTile(
            {{kBf16, {2300, 136}}, b, TensorSpec{out, {2300, 131}}, TensorSpec{kF16, {131}}},
            {.transpose_b = true, .alpha = 0.25, .beta = -1, .activation = activation, .out_dtype = out},
            ranges);
      }
    }
  }
}

TEST_F(Sm80Test, LongSumsStayWithinTolerance) {
  for (DType a : {kBf16, kF16}) {
    for (const TensorSpec& b : {TensorSpec{a, {16, 32768}}, Int4Spec(16, 32768)}) {
      for (int ranges : {1, 12, 32}) ExpectEveryTile({{a, {9, 32768}}, b}, kLinear, ranges);
    }
  }
}

TEST_F(Sm80Test, PassesItsStartUpCheck) {
  for (WeightKind weights : {WeightKind::kDense, WeightKind::kInt4}) {
    const std::unique_ptr<Kernel> kernel = MakeMmaKernel(device_->info(), weights);
    for (const Example& example : kernel->Examples()) {
      EXPECT_THAT(CheckKernel(*device_, *kernel, RandomOperands(example.operands), example.options), IsOk());
    }
  }
}

absl::StatusOr<Plan> PlanFor(const Kernel& kernel, const Operands<TensorSpec>& specs) {
  return kernel.MakePlan(ProblemToPlan(InferProduct(specs, kLinear).value(), specs));
}

TEST(Sm80PlanTest, FewRowsShareOnePlanThatFillsTheGpu) {
  for (int processors : {58, 108, 132}) {
    for (const auto& [weights, b] : {std::pair{WeightKind::kDense, TensorSpec{kBf16, {4096, 4096}}},
                                     {WeightKind::kInt4, Int4Spec(4096, 4096)}}) {
      const std::unique_ptr<Kernel> kernel = MakeMmaKernel({.processors = processors}, weights);
      const Plan plan = PlanFor(*kernel, {{kBf16, {1, 4096}}, b}).value();
      EXPECT_EQ(plan.merge_rows, 64);
      EXPECT_GT(plan.nanoseconds, 0);
      EXPECT_EQ(PlanFor(*kernel, {{kBf16, {64, 4096}}, b}).value(), plan);
      EXPECT_EQ(PlanFor(*kernel, {{kBf16, {65, 4096}}, b})->merge_rows, 0);
      const LaunchConfig config = CostModel(weights, 4096, 4096, processors).Choose(1, plan.order.ranges);
      EXPECT_GE(4096 / kTiles[config.tile].channels * config.ranges, processors * 0.9);
    }
  }
}

TEST(Sm80PlanTest, ExamplesReachEveryTileAndASplit) {
  for (int processors : {58, 108, 132}) {
    std::set<std::pair<int, bool>> reached;
    for (WeightKind weights : {WeightKind::kDense, WeightKind::kInt4}) {
      for (const Example& example : MakeMmaKernel({.processors = processors}, weights)->Examples()) {
        const Product product = InferProduct(example.operands, example.options).value();
        const LaunchConfig config =
            CostModel(weights, product.n, product.k, processors).Choose(product.m, {});
        reached.emplace(config.tile, config.ranges > 1);
      }
    }
    EXPECT_THAT(reached, ElementsAre(std::pair(0, true), std::pair(1, false), std::pair(2, true),
                                     std::pair(3, false)));
  }
}

TEST(Sm80PlanTest, SaysWhyItRefuses) {
  const std::unique_ptr<Kernel> dense = MakeMmaKernel({.processors = 108}, WeightKind::kDense);
  EXPECT_THAT(PlanFor(*dense, {{kF32, {2, 8}}, {kF32, {2, 8}}}), IsInvalid("bfloat16 or float16"));
  EXPECT_THAT(PlanFor(*dense, {{kF16, {2, 8}}, {kBf16, {2, 8}}}), IsInvalid("like a"));
  EXPECT_THAT(PlanFor(*dense, {{kF16, {2, 9}}, {kF16, {2, 9}}}), IsInvalid("multiple of 8"));
  EXPECT_THAT(PlanFor(*dense, {{kF16, {3, 2, 8}}, {kF16, {3, 2, 8}}}), IsInvalid("batch"));
  EXPECT_THAT(PlanFor(*dense, {{kF16, {2, 0}}, {kF16, {2, 0}}}), IsInvalid("K must be"));
}

}  // namespace
}  // namespace gemmd::sm80
