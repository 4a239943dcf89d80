// The split-K kernel's instantiations for INT4 weights.
#include <array>
#include <bit>

#include "kernels/sm90/int4_mainloop.cuh"
#include "kernels/sm90/split_k.cuh"

namespace gemmd::sm90 {
namespace {

template <typename Element, int kRows>
constexpr std::array kExact = {LaunchSplitK<ExactMainloop<Element, 1, true>, kRows>,
                               LaunchSplitK<ExactMainloop<Element, 1, false>, kRows>,
                               LaunchSplitK<ExactMainloop<Element, 2, false>, kRows>,
                               LaunchSplitK<ExactMainloop<Element, 4, false>, kRows>};
template <typename Element>
constexpr std::array kByRows = {kExact<Element, 16>, kExact<Element, 32>, kExact<Element, 64>};
constexpr std::array kUpTo64Rows = {kByRows<Fp8>, kByRows<Bf16>, kByRows<Fp16>};

template <typename Element>
constexpr std::array kByPlainness = {LaunchSplitK<FoldingMainloop<Element, kUnitSlices, false>, 128>,
                                     LaunchSplitK<FoldingMainloop<Element, kUnitSlices, true>, 128>};
constexpr std::array kFolding = {kByPlainness<Fp8>, kByPlainness<Bf16>, kByPlainness<Fp16>};

}  // namespace

absl::Status LaunchInt4(const Problem& problem, const SplitKConfig& config, const LaunchContext& context) {
  const int element = ElementIndex(problem.a.dtype);
  const auto launch = config.rows <= 64
                          ? kUpTo64Rows[element][std::countr_zero(config.rows / 16U)][ExactIndex(problem)]
                      : Folds(problem) ? kFolding[element][int{IsPlain(problem)}]
                                       : kExact<Fp8, 128>[ExactIndex(problem)];
  return launch(problem, config, context);
}

}  // namespace gemmd::sm90
