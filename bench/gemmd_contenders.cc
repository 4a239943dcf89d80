#include "absl/status/status_macros.h"
#include "bench/contender.h"
#include "kernels/execution.h"
#include "kernels/sm90/cost_model.h"
#include "kernels/sm90/int4_kernel.h"

namespace gemmd::bench {
namespace {

// Runs the product as the server does. With `quantizing`, it starts from BF16 activations.
absl::StatusOr<Contender> Ours(const Workload& workload, std::string name, bool overlap, Precision precision,
                               bool quantizing) {
  const Gpu& gpu = workload.gpu();
  const DType dtype = workload.activations().spec().dtype;
  const std::shared_ptr<Kernel> kernel = sm90::MakeInt4Kernel(
      gpu.device.info(), IsFloat8(dtype) ? sm90::Int4Activations::kFloat8 : sm90::Int4Activations::kFloat16,
      overlap);
  std::shared_ptr<const DeviceTensor> activations(std::shared_ptr<void>(), &workload.activations());
  if (quantizing) {
    ABSL_ASSIGN_OR_RETURN(activations, Rounded(gpu, workload.activations(), DType::kBFloat16));
  }
  Product product = workload.product();
  product.options.precision = precision;
  product.options.quantize_activations = quantizing;
  ABSL_ASSIGN_OR_RETURN(const Plan plan, kernel->MakePlan(ProblemToPlan(
                                             product, {activations->spec(), workload.weight().spec()})));

  Contender contender = OnPackedWeight(workload, std::move(name));
  contender.precision = precision;
  contender.variants.emplace_back(
      [=, &workload, owned = kernel, workspace = std::make_shared<Workspace>(gpu.pool)](std::byte* weights) {
        TensorView copy = workload.weight().view();
        copy.data = weights;
        workspace->Release();  // Launches on one stream can share their scratch memory.
        return QueueSlice(product, plan, {.matrices = 1, .rows = product.m}, {activations->view(), copy},
                          workload.result().view().data, gpu.stream, *workspace);
      });
  return contender;
}

}  // namespace

Contenders GemmdContenders(const Workload& workload) {
  if (workload.gpu().device.info().compute_capability != 90)
    return absl::FailedPreconditionError("this suite needs a Hopper GPU");
  const bool float8 = IsFloat8(workload.activations().spec().dtype);
  std::vector<Contender> contenders;
  for (Precision precision : {Precision::kDefault, Precision::kFast}) {
    // Elsewhere the two are the same code.
    if (precision == Precision::kFast && (!float8 || workload.product().m <= sm90::kMergeRows)) continue;
    ABSL_ASSIGN_OR_RETURN(contenders.emplace_back(), Ours(workload, "gemmd", false, precision, false));
    ABSL_ASSIGN_OR_RETURN(contenders.emplace_back(),
                          Ours(workload, "gemmd_overlapped", true, precision, false));
  }
  if (float8) {
    ABSL_ASSIGN_OR_RETURN(contenders.emplace_back(),
                          Ours(workload, "gemmd_quantizing", true, Precision::kDefault, true));
  }
  return contenders;
}

}  // namespace gemmd::bench
