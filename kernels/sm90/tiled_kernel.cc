#include "kernels/sm90/tiled_kernel.h"

#include "absl/status/status_macros.h"
#include "kernels/epilogue.h"
#include "kernels/ops/ops.h"
#include "kernels/sm90/tensor_map.h"
#include "tensor/text.h"

namespace gemmd::sm90 {

absl::Status CheckSizesAndResult(const Problem& problem) {
  if (problem.batch > 1) return Invalid("it takes no batch of matrices");
  const auto is_float32_or_16 = [](DType dtype) { return IsWideFloat(dtype) && dtype != DType::kFloat64; };
  if (!is_float32_or_16(problem.d.dtype) || (problem.c && !is_float32_or_16(problem.c->dtype))) {
    return Invalid("c and the result must be float32, float16 or bfloat16");
  }
  // The kernels count rows, channels and bytes of a row in 32 bits, with room to spare.
  if (problem.k() == 0 || problem.k() > int64_t{1} << 24 || problem.n() > int64_t{1} << 29) {
    return Invalid("K must be from 1 to 2^24, and N at most 2^29");
  }
  return absl::OkStatus();
}

absl::StatusOr<Plan> TiledKernel::MakePlan(const Problem& problem) const {
  ABSL_RETURN_IF_ERROR(CheckOperands(problem));
  ABSL_RETURN_IF_ERROR(CheckSizesAndResult(problem));
  Plan plan{.kernel = this};
  if (problem.m() == 0 || problem.n() == 0) return plan;
  const CostModel model = ModelFor(problem);
  if (problem.m() <= kMergeRows && HasOuterScales(problem.a)) {
    plan.order = model.ChooseSumOrder();
    plan.merge_rows = kMergeRows;
    plan.nanoseconds = model.ForFewRows(problem.m(), plan.order).nanoseconds;
  } else {
    plan.nanoseconds = model.ForManyRows(problem.m()).nanoseconds;
  }
  if (!FitsCopyEngine(problem.a)) plan.nanoseconds += ElementwiseNanoseconds(problem.m() * problem.k());
  return plan;
}

absl::Status TiledKernel::Run(const Problem& problem, const Plan& plan, Stream& stream,
                              Workspace& workspace) const {
  const CostModel model = ModelFor(problem);
  // A request that cannot merge is free to sum in the order that suits each of its slices.
  return Launch(
      problem,
      plan.merge_rows > 0 ? model.ForFewRows(problem.m(), plan.order) : model.ForManyRows(problem.m()),
      {stream, workspace, overlap_});
}

}  // namespace gemmd::sm90
