#include "kernels/sm90/int4_kernel.h"

#include "kernels/epilogue.h"
#include "kernels/sm90/cost_model.h"
#include "kernels/sm90/int4_launch.h"
#include "tensor/text.h"

namespace gemmd::sm90 {
namespace {

// The kernels count rows, channels and bytes of a row in 32 bits, with room to spare.
constexpr int64_t kLongestK = int64_t{1} << 24;
constexpr int64_t kLongestSide = int64_t{1} << 30;

constexpr StepTimes kExactFloat8{.few_rows = 117, .each_row = 0.87, .strip = 243, .tall = 398};
constexpr StepTimes kFastFloat8{.few_rows = 117, .each_row = 0.87, .strip = 233, .tall = 351};
constexpr StepTimes k16Bit{.few_rows = 144, .each_row = 1.89, .strip = 363, .tall = 577};

class Int4Kernel final : public Kernel {
 public:
  Int4Kernel(int processors, bool float8, bool overlap)
      : processors_(processors), float8_(float8), overlap_(overlap) {}

  std::string_view name() const override { return float8_ ? "sm90_w4a8" : "sm90_w4a16"; }
  std::string_view description() const override {
    return float8_ ? "FP8 activations on INT4 weights" : "BF16 or FP16 activations on INT4 weights";
  }

  std::vector<Example> Examples() const override {
    std::vector<Example> examples;
    for (DType dtype : kAllDTypes) {
      if (!Takes(dtype)) continue;
      const auto add = [&](int64_t m, int64_t n, int64_t k, int64_t group,
                           Precision precision = Precision::kDefault) {
        const QuantSpec quant{.scale_dtype = dtype == DType::kFloat16 ? dtype : DType::kBFloat16,
                              .block_rows = 1,
                              .block_columns = group,
                              .has_zero_points = group == 64};
        examples.push_back({{{dtype, {m, k}}, {DType::kInt4, {n, k}, quant}},
                            {.transpose_b = true, .precision = precision, .out_dtype = DType::kFloat32}});
      };
      for (int64_t group : {32, 64, 128}) {
        for (int64_t m : {3, 30, 64}) add(m, 130, 1040, group);
      }
      // Enough rows for tiles of 128, and then for the persistent kernel.
      for (int64_t m : {processors_ * kStripRows, processors_ * 2 * kStripRows}) {
        add(m, 4, 144, 128);
        if (float8_) add(m, 4, 144, 128, Precision::kFast);
      }
    }
    return examples;
  }

  absl::StatusOr<Plan> MakePlan(const Problem& problem) const override {
    const TensorView& b = problem.b;
    if (b.dtype != DType::kInt4) return Invalid("b must be int4, not ", b.dtype);
    if (!b.transposed) return Invalid("b must be an N×K weight, used with transpose_b");
    if (!Takes(problem.a.dtype)) {
      return float8_ ? Invalid("a must be float8_e4m3fn, not ", problem.a.dtype,
                               "; quantize_activations converts it")
                     : Invalid("a must be bfloat16 or float16, not ", problem.a.dtype);
    }
    if (!HasOuterScales(problem.a)) return Invalid("a may have at most one scale for each row");
    if (problem.batch > 1 || b.stored_rows != problem.n()) return Invalid("it takes no batch of matrices");
    const auto is_float32_or_16 = [](DType dtype) { return IsWideFloat(dtype) && dtype != DType::kFloat64; };
    if (!is_float32_or_16(problem.d.dtype) || (problem.c && !is_float32_or_16(problem.c->dtype))) {
      return Invalid("c and the result must be float32, float16 or bfloat16");
    }
    if (problem.k() == 0 || problem.k() > kLongestK || problem.n() > kLongestSide) {
      return Invalid("K must be from 1 to 2^24, and N at most 2^30");
    }
    if (problem.m() > kMergeRows) return Plan{.kernel = this};
    return Plan{.kernel = this, .order = ModelFor(problem).ChooseSumOrder(), .merge_rows = kMergeRows};
  }

  absl::Status Run(const Problem& problem, const Plan& plan, Stream& stream,
                   Workspace& workspace) const override {
    const CostModel model = ModelFor(problem);
    // A request that cannot merge is free to sum in the order that suits each of its slices.
    const LaunchChoice choice =
        plan.merge_rows > 0 ? model.ForFewRows(problem.m(), plan.order) : model.ForManyRows(problem.m());
    return std::visit(
        [&](const auto& config) { return LaunchInt4(problem, config, {stream, workspace, overlap_}); },
        choice.config);
  }

 private:
  CostModel ModelFor(const Problem& problem) const {
    const StepTimes& times = !float8_ ? k16Bit : Folds(problem) ? kFastFloat8 : kExactFloat8;
    return {Int4Steps(PackedInt4Layout(problem.b), problem.a.dtype), times, processors_};
  }

  bool Takes(DType dtype) const { return float8_ ? dtype == DType::kFloat8E4M3 : Bits(dtype) == 16; }

  int processors_;
  bool float8_;
  bool overlap_;
};

}  // namespace

std::unique_ptr<Kernel> MakeInt4Kernel(const DeviceInfo& device, Int4Activations activations, bool overlap) {
  return std::make_unique<Int4Kernel>(device.processors, activations == Int4Activations::kFloat8, overlap);
}

}  // namespace gemmd::sm90
