// FP32 on the tensor cores may be the default only while it is as accurate as cuBLAS's own FP32.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>
#include <random>

#include "kernels/check.h"
#include "kernels/fallback/fallback_kernel.h"
#include "kernels/sm90/float32_kernel.h"
#include "tensor/reference.h"
#include "tests/support/testing.h"

namespace gemmd::sm90 {
namespace {

constexpr int64_t kSide = 96;
constexpr MatmulOptions kNByK{.transpose_b = true};
constexpr MatmulOptions kExact{.transpose_b = true, .out_dtype = kF64};

class Float32Test : public testing::Test {
 protected:
  void SetUp() override {
    if (device_ == nullptr || device_->info().compute_capability != 90) GTEST_SKIP() << "no Hopper GPU";
    library_ = MakeFallbackKernel(OpenCublasLt(device_->info()).value());
    ours_ = MakeFloat32Kernel(device_->info(), MakeFallbackKernel(OpenCublasLt(device_->info()).value()));
  }

  static Tensor Matrix(int64_t rows, int64_t k, const std::function<double()>& draw) {
    std::vector<double> values(rows * k);
    std::ranges::generate(values, draw);
    return Numbers(kF32, {rows, k}, values);
  }

  static Tensor Magnitudes(const Tensor& tensor) {
    std::vector<double> values = tensor.Values();
    for (double& value : values) value = std::fabs(value);
    return Numbers(kF32, tensor.spec().shape, values);
  }

  // The worst error relative to |A|·|B|.
  double WorstError(const Kernel& kernel, const Operands<Tensor>& operands) {
    const Tensor result = RunKernel(*device_, kernel, operands.Map(Tall), kNByK).value();
    const std::vector<double> actual = result.Values();
    const std::vector<double> exact = Fp64Reference(operands, kExact).value();
    const std::vector<double> sizes = Fp64Reference(operands.Map(Magnitudes), kExact).value();
    double worst = 0;
    for (int64_t i = 0; i < kSide * kSide; ++i) {
      const double error =
          std::fabs(actual[i / kSide * result.spec().columns() + i % kSide] - exact[i]) / sizes[i];
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
    return worst;
  }

  // Repeats the rows, since the library sums differently at the sizes for which the registry chooses our
  // kernel.
  static Tensor Tall(const Tensor& tensor) {
    constexpr int kCopies = 16;
    absl::Cord bytes;
    for (int i = 0; i < kCopies; ++i) bytes.Append(tensor.part(Part::kValues));
    return Tensor::Create({kF32, {kCopies * kSide, tensor.spec().columns()}}, {bytes}).value();
  }

  Device* device_ = TestDevice("cuda");
  std::unique_ptr<Kernel> library_;
  std::unique_ptr<Kernel> ours_;
};

TEST_F(Float32Test, IsAsAccurateAsTheLibrary) {
  std::mt19937_64 engine(1);  // NOLINT(bugprone-random-generator-seed)
  const auto gaussian = [&] { return std::normal_distribution<>()(engine); };
  const auto positive = [&] { return std::uniform_real_distribution<>(0.5, 1)(engine); };
  const auto spanning = [&](double least, double most) {
    return [=, &engine] {
      return gaussian() * std::exp2(std::uniform_real_distribution<>(least, most)(engine));
    };
  };
  const struct {
    const char* name;
    std::function<double()> a;
    std::function<double()> b;
  } cases[] = {{"Gaussian", gaussian, gaussian},
               {"positive", positive, positive},
               {"many orders of magnitude", spanning(-60, 30), spanning(-60, 30)},
               {"subnormal operands", spanning(-149, -125), spanning(25, 30)},
               {"subnormal results", spanning(-72, -70), spanning(-72, -70)},
               {"too large to split", spanning(60, 120), spanning(-120, -60)}};
  for (int64_t k : {1024, 4096}) {
    for (const auto& [name, a, b] : cases) {
      const Operands<Tensor> operands{Matrix(kSide, k, a), Matrix(kSide, k, b)};
      const double ours = WorstError(*ours_, operands);
      const double library = WorstError(*library_, operands);
      EXPECT_LE(ours, library) << name << ", K = " << k;
      EXPECT_TRUE(std::isfinite(ours));
      RecordProperty(absl::StrCat(name, ", K = ", k), absl::StrCat(ours, " against ", library));
    }
  }
}

TEST_F(Float32Test, InfinitiesAndNansReachOnlyTheirOwnResults) {
  constexpr int64_t kK = 1024;
  std::vector<double> a(4 * kK, 1);
  a[0] = INFINITY;
  a[kK] = NAN;
  a[2 * kK] = FLT_MAX;
  std::vector<double> b(2 * kK, -1);
  b[kK] = 0;
  const Tensor d =
      RunKernel(*device_, *ours_, {Numbers(kF32, {4, kK}, a), Numbers(kF32, {2, kK}, b)}, kNByK).value();
  using testing::IsNan;
  EXPECT_THAT(d.Values(),
              testing::ElementsAre(-INFINITY, IsNan(), IsNan(), IsNan(), -FLT_MAX, 1 - kK, -kK, 1 - kK));
}

}  // namespace
}  // namespace gemmd::sm90
