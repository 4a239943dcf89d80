#include <utility>

#include "absl/status/status_macros.h"
#include "bench/contender.h"
#include "kernels/fallback/cublaslt_library.h"

namespace gemmd::bench {
namespace {

constexpr int kCandidates = 4;

absl::StatusOr<Contender> InType(const Workload& workload, const std::shared_ptr<CublasLt>& library,
                                 DType dtype) {
  const Gpu& gpu = workload.gpu();
  ABSL_ASSIGN_OR_RETURN(const auto activations, Rounded(gpu, workload.activations(), dtype));
  ABSL_ASSIGN_OR_RETURN(const auto weight, Rounded(gpu, workload.weight(), dtype));
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte[]> scratch, gpu.pool.Take(CublasLt::kScratchBytes));
  const PlainProduct product{.a = activations->view(),
                             .b = weight->view().Transposed(),
                             .d = workload.result().view(),
                             .scratch = scratch.get()};
  Contender contender{.implementation = IsFloat8(dtype) ? "cublaslt_fp8" : "cublaslt_bf16",
                      .weights = {weight, weight->view().data},
                      .weight_bytes = weight->spec().TotalBytes()};
  // No candidates means that the library refuses the shape, and then it has no line.
  for (const auto& algorithm :
       library->Candidates(product, kCandidates).value_or(std::vector<cublasLtMatmulAlgo_t>())) {
    contender.variants.emplace_back([=, owned = std::pair(activations, scratch)](std::byte* weights) {
      PlainProduct on_copy = product;
      on_copy.b.data = weights;
      return library->Multiply(on_copy, algorithm, gpu.stream);
    });
  }
  return contender;
}

}  // namespace

Contenders CublasLtContenders(const Workload& workload) {
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<CublasLt> library, CublasLt::Open());
  std::vector<Contender> contenders;
  ABSL_ASSIGN_OR_RETURN(contenders.emplace_back(), InType(workload, library, DType::kBFloat16));
  if (IsFloat8(workload.activations().spec().dtype)) {
    ABSL_ASSIGN_OR_RETURN(contenders.emplace_back(), InType(workload, library, DType::kFloat8E4M3));
  }
  return contenders;
}

}  // namespace gemmd::bench
