// The persistent kernel's instantiations for dense weights.
#include <array>

#include "kernels/sm90/dense_mainloop.cuh"
#include "kernels/sm90/persistent.cuh"

namespace gemmd::sm90 {
namespace {

template <typename Element>
constexpr std::array kByOrder = {LaunchPersistent<DenseMainloop<Element, false>>,
                                 LaunchPersistent<DenseMainloop<Element, true>>};

}  // namespace

absl::Status LaunchDense(const Problem& problem, const PersistentConfig& config,
                         const LaunchContext& context) {
  if (HasBlockScales(problem)) return LaunchPersistent<PromotingMainloop<true>>(problem, config, context);
  if (Promotes(problem)) return LaunchPersistent<PromotingMainloop<false>>(problem, config, context);
  if (IsFloat8(problem.a.dtype)) return LaunchPersistent<DenseMainloop<Fp8, true>>(problem, config, context);
  const auto& by_order = problem.a.dtype == DType::kBFloat16 ? kByOrder<Bf16> : kByOrder<Fp16>;
  return by_order[int{problem.b.transposed}](problem, config, context);
}

absl::Status LaunchPieces(const Problem& problem, const PersistentConfig& config,
                          const LaunchContext& context) {
  return LaunchPersistent<PiecesMainloop>(problem, config, context);
}

}  // namespace gemmd::sm90
