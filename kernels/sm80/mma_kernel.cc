#include "kernels/sm80/mma_kernel.h"

#include "absl/status/status_macros.h"
#include "kernels/mma/operands.h"
#include "kernels/sm80/cost_model.h"
#include "kernels/sm80/launch.h"
#include "tensor/text.h"

namespace gemmd::sm80 {
namespace {

absl::Status CheckDenseWeight(const Problem& problem) {
  const TensorView& b = problem.b;
  if (b.dtype != problem.a.dtype) return Invalid("b must be ", problem.a.dtype, " like a, not ", b.dtype);
  if (b.scaled) return Invalid("b must have no scales");
  if (!HasAlignedRows(b)) return Invalid("b's rows must be a multiple of 8 elements long, not ", b.pitch);
  return absl::OkStatus();
}

class MmaKernel final : public Kernel {
 public:
  MmaKernel(int processors, WeightKind weights) : processors_(processors), weights_(weights) {}

  std::string_view name() const override { return int4() ? "sm80_w4a16" : "sm80_dense"; }
  std::string_view description() const override {
    return int4() ? "BF16 or FP16 activations on INT4 weights, by mma.sync" : "BF16 or FP16, by mma.sync";
  }

  std::vector<Example> Examples() const override {
    std::vector<Example> examples;
    for (DType dtype : {DType::kBFloat16, DType::kFloat16}) {
      const auto add = [&](int64_t m, int64_t k, const TensorSpec& b, bool transpose_b) {
        examples.push_back(
            {{{dtype, {m, k}}, b}, {.transpose_b = transpose_b, .out_dtype = DType::kFloat32}});
      };
      // Few rows split K, and this many take the larger tile.
      const int64_t many = int64_t{processors_} * 128;
      if (int4()) {
        for (int64_t group : {32, 64, 128}) {
          const QuantSpec quant{
              .scale_dtype = dtype, .block_rows = 1, .block_columns = group, .has_zero_points = group == 64};
          add(3, 4100, {DType::kInt4, {72, 4100}, quant}, true);
          if (group == 128) add(many, 136, {DType::kInt4, {4, 136}, quant}, true);
        }
      } else {
        add(3, 4104, {dtype, {72, 4104}}, true);
        add(3, 4100, {dtype, {4100, 72}}, false);
        // The reference is slow on these, so each type has one of the two layouts.
        const bool by_channel = dtype == DType::kBFloat16;
        add(many, 136, {dtype, by_channel ? Shape{72, 136} : Shape{136, 72}}, by_channel);
      }
    }
    return examples;
  }

  absl::StatusOr<Plan> MakePlan(const Problem& problem) const override {
    const DType dtype = problem.a.dtype;
    if (Bits(dtype) != 16) return Invalid("a must be bfloat16 or float16, not ", dtype);
    if (problem.a.scaled) return Invalid("a must have no scales");
    ABSL_RETURN_IF_ERROR(int4() ? CheckInt4Weight(problem) : CheckDenseWeight(problem));
    ABSL_RETURN_IF_ERROR(CheckSizesAndResult(problem));
    const CostModel model = ModelFor(problem);
    Plan plan{.kernel = this};
    if (problem.m() <= kMergeRows) {
      plan.order.ranges = model.RangesForFewRows();
      plan.merge_rows = kMergeRows;
    }
    const int64_t m = plan.merge_rows > 0 ? kTypicalRows : problem.m();
    plan.nanoseconds =
        model.Nanoseconds(m, ConfigFor(model, m, plan)) + ReadableActivationsNanoseconds(problem);
    return plan;
  }

  absl::Status Run(const Problem& problem, const Plan& plan, Stream& stream,
                   Workspace& workspace) const override {
    return Launch(problem, ConfigFor(ModelFor(problem), problem.m(), plan), stream, workspace);
  }

 private:
  bool int4() const { return weights_ == WeightKind::kInt4; }

  CostModel ModelFor(const Problem& problem) const {
    return {weights_, problem.n(), problem.k(), processors_};
  }

  // A request that cannot merge is free to sum in the order that suits each of its slices.
  static LaunchConfig ConfigFor(const CostModel& model, int64_t m, const Plan& plan) {
    return model.Choose(m, plan.merge_rows > 0 ? std::optional(plan.order.ranges) : std::nullopt);
  }

  int processors_;
  WeightKind weights_;
};

}  // namespace

std::unique_ptr<Kernel> MakeMmaKernel(const DeviceInfo& device, WeightKind weights) {
  return std::make_unique<MmaKernel>(device.processors, weights);
}

}  // namespace gemmd::sm80
