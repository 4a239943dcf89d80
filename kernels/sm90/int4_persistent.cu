// The persistent kernel's instantiations for INT4 weights.
#include <array>

#include "kernels/sm90/int4_mainloop.cuh"
#include "kernels/sm90/persistent.cuh"

namespace gemmd::sm90 {
namespace {

constexpr std::array kExact = {
    LaunchPersistent<ExactMainloop<Fp8, 1, true>>, LaunchPersistent<ExactMainloop<Fp8, 1, false>>,
    LaunchPersistent<ExactMainloop<Fp8, 2, false>>, LaunchPersistent<ExactMainloop<Fp8, 4, false>>};

template <typename Element, int kSlices = kUnitSlices / sizeof(Element)>
constexpr std::array kByPlainness = {LaunchPersistent<FoldingMainloop<Element, kSlices, false>>,
                                     LaunchPersistent<FoldingMainloop<Element, kSlices, true>>};
constexpr std::array kFolding = {kByPlainness<Fp8>, kByPlainness<Bf16>, kByPlainness<Fp16>};

}  // namespace

absl::Status LaunchInt4(const Problem& problem, const PersistentConfig& config,
                        const LaunchContext& context) {
  const auto launch = Folds(problem) ? kFolding[ElementIndex(problem.a.dtype)][int{IsPlain(problem)}]
                                     : kExact[ExactIndex(problem)];
  return launch(problem, config, context);
}

}  // namespace gemmd::sm90
