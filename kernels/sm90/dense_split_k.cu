// The split-K kernel's instantiations for dense weights.
#include <array>
#include <bit>

#include "kernels/sm90/dense_mainloop.cuh"
#include "kernels/sm90/split_k.cuh"

namespace gemmd::sm90 {
namespace {

template <typename Mainloop>
constexpr std::array kByRows = {LaunchSplitK<Mainloop, 16>, LaunchSplitK<Mainloop, 32>,
                                LaunchSplitK<Mainloop, 64>, LaunchSplitK<Mainloop, 128>};
template <typename Element>
constexpr std::array kByOrder = {kByRows<DenseMainloop<Element, false>>,
                                 kByRows<DenseMainloop<Element, true>>};

}  // namespace

absl::Status LaunchDense(const Problem& problem, const SplitKConfig& config, const LaunchContext& context) {
  const auto& by_order = problem.a.dtype == DType::kBFloat16 ? kByOrder<Bf16> : kByOrder<Fp16>;
  const auto& by_rows =
      IsFloat8(problem.a.dtype) ? kByRows<PromotingMainloop<true>> : by_order[int{problem.b.transposed}];
  return by_rows[std::countr_zero(config.rows / 16U)](problem, config, context);
}

}  // namespace gemmd::sm90
