// The Blackwell kernel. Its plans and panels are tested everywhere, with plain loops for the tensor cores.
#include <cmath>

#include "kernels/check.h"
#include "kernels/epilogue.h"
#include "kernels/execution.h"
#include "kernels/registry.h"
#include "kernels/sm100/dense_kernel.h"
#include "tests/support/testing.h"

namespace gemmd::sm100 {
namespace {

constexpr MatmulOptions kLinear{.transpose_b = true, .out_dtype = kF32};
constexpr int64_t kPanelTiles = 2;

// Stands in for LaunchSums, and holds its caller to the same contract.
absl::Status SumOnCpu(Stream& /*stream*/, const TensorView& a, const TensorView& weight,
                      const TensorView& sums) {
  for (const TensorView& view : {a, weight, sums}) {
    EXPECT_FALSE(view.transposed);
    EXPECT_GT(view.rows * view.columns, 0);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(view.origin()) % kRowAlignmentBytes, 0);
    EXPECT_EQ(ByteCount(view.dtype, view.pitch) % kRowAlignmentBytes, 0);
    EXPECT_EQ(ByteCount(view.dtype, view.columns) % kRowAlignmentBytes, 0);
  }
  EXPECT_LE(CeilDiv(sums.rows, kTileSide) * CeilDiv(sums.columns, kTileSide), kPanelTiles * kPanelTiles);
  const Strided left = Strided::Of(a);
  const Strided right = Strided::Of(weight);
  for (int64_t row = 0; row < a.rows; ++row) {
    for (int64_t column = 0; column < weight.rows; ++column) {
      float sum = 0;
      for (int64_t k = 0; k < a.columns; ++k)
        sum += left.Load<float>(0, row, k) * right.Load<float>(0, column, k);
      static_cast<float*>(sums.origin())[row * sums.pitch + column] = sum;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Plan> PlanFor(const Operands<TensorSpec>& specs, const MatmulOptions& options = kLinear) {
  static const std::unique_ptr<Kernel> kernel = MakeDenseKernel(SumOnCpu);
  return kernel->MakePlan(ProblemToPlan(InferProduct(specs, options).value(), specs));
}

TEST(Sm100PlanTest, SaysWhyAProblemDoesNotFit) {
  const TensorSpec square{kFp8, {256, 256}};
  const TensorSpec blocks{kFp8, {256, 256}, QuantSpec{kF32, 128, 128}};
  const TensorSpec by_column{kFp8, {256, 256}, QuantSpec{kF32, 0, 1}};
  EXPECT_THAT(PlanFor({{kF16, {1, 64}}, {kF16, {8, 64}}}), IsInvalid("not float16 and float16"));
  EXPECT_THAT(PlanFor({{kBf16, {1, 256}}, square}), IsInvalid("not bfloat16 and float8_e4m3fn"));
  EXPECT_THAT(PlanFor({square, Int4Spec(8, 256)}), IsInvalid("and int4"));
  EXPECT_THAT(PlanFor({square, square}, {}), IsInvalid("with transpose_b"));
  EXPECT_THAT(PlanFor({square, square}, {.transpose_a = true, .transpose_b = true}),
              IsInvalid("without transpose_a"));
  EXPECT_THAT(PlanFor({square, {kFp8, {2, 8, 256}}}), IsInvalid("no batch"));
  for (const TensorSpec& scaled : {blocks, by_column}) {
    EXPECT_THAT(PlanFor({scaled, square}), IsInvalid("one scale for each row"));
    EXPECT_THAT(PlanFor({square, scaled}), IsInvalid("one scale for each row"));
  }
  for (int64_t k : {0, (1 << 24) + 16})
    EXPECT_THAT(PlanFor({{kFp8, {1, k}}, {kFp8, {8, k}}}), IsInvalid("K must be from 1 to 2^24"));
  EXPECT_THAT(PlanFor({{kBf16, {1, 12}}, {kBf16, {8, 12}}}), IsInvalid("K must be a multiple of 8"));
  EXPECT_THAT(PlanFor({{kFp8, {1, 24}}, {kFp8, {8, 24}}}), IsInvalid("K must be a multiple of 16"));
  EXPECT_THAT(PlanFor({square, {kFp8, {6, 256}}}), IsInvalid("N must be a multiple of 4"));
}

TEST(Sm100PlanTest, RequestsMergeUpToATile) {
  const auto plan = [](int64_t m) { return PlanFor({{kBf16, {m, 8}}, {kBf16, {4, 8}}}).value(); };
  EXPECT_EQ(plan(1), plan(kTileSide));
  EXPECT_EQ(plan(1).merge_rows, kTileSide);
  EXPECT_EQ(plan(kTileSide + 1).merge_rows, 0);
}

// On the CPU with the stand-in and small panels, and on a Blackwell GPU as the registry has it.
class Sm100Test : public OnEachDevice {
 protected:
  void SetUp() override {
    OnEachDevice::SetUp();
    if (IsSkipped()) return;
    if (!device().info().is_gpu()) kernel_ = MakeDenseKernel(SumOnCpu, kPanelTiles);
    auto kernels = KernelsFor(device().info()).value();
    for (std::unique_ptr<Kernel>& kernel : kernels) {
      if (kernel->name() == "sm100_dense") kernel_ = std::move(kernel);
    }
    if (kernel_ == nullptr) GTEST_SKIP() << "not built for this GPU";
  }

  absl::Status Check(const Operands<TensorSpec>& specs, const MatmulOptions& options = kLinear) {
    return CheckKernel(device(), *kernel_, RandomOperands(specs), options);
  }

  std::unique_ptr<Kernel> kernel_;
};

TEST_P(Sm100Test, PassesItsStartUpCheckAndWaitsToBeForced) {
  for (const Example& example : kernel_->Examples())
    EXPECT_THAT(Check(example.operands, example.options), IsOk());
  EXPECT_TRUE(kernel_->only_when_forced());
}

TEST_P(Sm100Test, ScalesAndAddendsFollowThePanels) {
  const int64_t panel = device().info().is_gpu() ? 4096 : kPanelTiles * kTileSide;
  const int64_t m = panel + 3;
  const int64_t n = panel + 12;
  for (const QuantSpec& a : {QuantSpec{kF32, 0, 0}, {kBf16, 1, 0}}) {
    for (const QuantSpec& b : {QuantSpec{kF16, 0, 0}, {kF32, 1, 0}}) {
      EXPECT_THAT(
          Check({{kFp8, {m, 16}, a}, {kFp8, {n, 16}, b}, TensorSpec{kF16, {m, n}}, TensorSpec{kBf16, {n}}},
                {.transpose_b = true, .alpha = 0.125, .beta = -2, .out_dtype = kF32}),
          IsOk());
    }
  }
}

TEST_P(Sm100Test, EveryActivationAndResultType) {
  for (DType dtype : {kBf16, kFp8}) {
    for (Activation activation : {Activation::kNone, Activation::kRelu, Activation::kGelu,
                                  Activation::kGeluTanh, Activation::kSilu}) {
      for (DType out : {kF64, kF32, kF16, kBf16}) {
        EXPECT_THAT(Check({.a = {dtype, {3, 7, 48}}, .b = {dtype, {68, 48}}, .bias = TensorSpec{kF32, {68}}},
                          {.transpose_b = true, .activation = activation, .out_dtype = out}),
                    IsOk());
      }
    }
  }
}

TEST_P(Sm100Test, QuantizesActivationsOnRequest) {
  MatmulOptions options = kLinear;
  options.quantize_activations = true;
  EXPECT_THAT(Check({{kBf16, {9, 48}}, {kFp8, {20, 48}}}, options), IsOk());
}

TEST_P(Sm100Test, MergingChangesNoRowsBitsAndSpreadsNoNan) {
  constexpr int64_t kK = 1040;
  for (DType dtype : {kBf16, kFp8}) {
    const Operands<Tensor> alone = RandomOperands({{dtype, {1, kK}}, {dtype, {20, kK}}});
    const absl::Cord expected = RunKernel(device(), *kernel_, alone, kLinear).value().part(Part::kValues);
    const Tensor nans = Numbers(dtype, {kK}, std::vector<double>(kK, NAN));
    absl::Cord stacked;
    for (int row = 0; row < kTileSide; ++row)
      stacked.Append((row % 2 == 1 ? alone.a : nans).part(Part::kValues));
    const Tensor a = Tensor::Create({dtype, {kTileSide, kK}}, {stacked}).value();
    const absl::Cord merged =
        RunKernel(device(), *kernel_, {a, alone.b}, kLinear).value().part(Part::kValues);
    for (int row = 1; row < kTileSide; row += 2)
      ASSERT_TRUE(merged.Subcord(row * expected.size(), expected.size()) == expected) << row;
  }
}

INSTANTIATE_ON_EACH_DEVICE(Sm100Test);

}  // namespace
}  // namespace gemmd::sm100
