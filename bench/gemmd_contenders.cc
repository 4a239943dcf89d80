#include "absl/status/status_macros.h"
#include "bench/contender.h"
#include "kernels/execution.h"
#include "kernels/sm90/int4_kernel.h"

namespace gemmd::bench {

Contenders GemmdContenders(const Workload& workload) {
  const Gpu& gpu = workload.gpu();
  if (gpu.device.info().compute_capability != 90)
    return absl::FailedPreconditionError("this suite needs a Hopper GPU");
  const auto activations = IsFloat8(workload.activations().spec().dtype) ? sm90::Int4Activations::kFloat8
                                                                         : sm90::Int4Activations::kFloat16;
  std::vector<Contender> contenders;
  for (bool overlap : {false, true}) {
    const std::shared_ptr<Kernel> kernel = sm90::MakeInt4Kernel(gpu.device.info(), activations, overlap);
    const Problem problem =
        MakeProblem(workload.product(), {workload.activations().view(), workload.weight().view()},
                    workload.result().view().data);
    ABSL_ASSIGN_OR_RETURN(const Plan plan, kernel->MakePlan(problem));
    Contender& contender =
        contenders.emplace_back(OnPackedWeight(workload, overlap ? "gemmd_overlapped" : "gemmd"));
    contender.variants.emplace_back(
        [=, workspace = std::make_shared<Workspace>(gpu.pool)](std::byte* weights) {
          Problem on_copy = problem;
          on_copy.b.data = weights;
          workspace->Release();  // Launches on one stream can share their scratch memory.
          return kernel->Run(on_copy, plan, gpu.stream, *workspace);
        });
  }
  return contenders;
}

}  // namespace gemmd::bench
