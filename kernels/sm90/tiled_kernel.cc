#include "kernels/sm90/tiled_kernel.h"

#include "absl/status/status_macros.h"
#include "kernels/epilogue.h"
#include "kernels/mma/operands.h"

namespace gemmd::sm90 {

absl::StatusOr<Plan> TiledKernel::MakePlan(const Problem& problem) const {
  ABSL_RETURN_IF_ERROR(CheckOperands(problem));
  ABSL_RETURN_IF_ERROR(CheckSizesAndResult(problem));
  Plan plan{.kernel = this};
  if (problem.m() == 0 || problem.n() == 0) return plan;
  const CostModel model = ModelFor(problem);
  if (problem.m() <= kMergeRows && HasOuterScales(problem.a)) {
    plan.order = model.ChooseSumOrder();
    plan.merge_rows = kMergeRows;
    plan.nanoseconds = model.ForFewRows(kTypicalRows, plan.order).nanoseconds;
  } else {
    plan.nanoseconds = model.ForManyRows(problem.m()).nanoseconds;
  }
  plan.nanoseconds += ReadableActivationsNanoseconds(problem);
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
