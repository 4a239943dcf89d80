#include "client/cli/load/probes.h"

#include <algorithm>

#include "tensor/random.h"
#include "tensor/reference.h"

namespace gemmd::cli {
namespace {

// Enough that neighbours in a batch differ, unless the reference would take more than a few seconds.
constexpr int64_t kMostProbes = 67;
constexpr int64_t kReferenceMultiplications = int64_t{1} << 31;

}  // namespace

absl::StatusOr<Probes> MakeProbes(const Client& client, const TensorSpec& input, const StoredTensor& weight,
                                  const MatmulCall& call) {
  const int64_t count = std::clamp<int64_t>(
      kReferenceMultiplications / input.rows() / std::max<int64_t>(weight.spec.elements(), 1), 2,
      kMostProbes);
  Probes probes;
  absl::Cord all_inputs;
  std::vector<double> all_answers;
  for (int64_t i = 0; i < count; ++i) {
    const Tensor x = RandomTensor(input, i);
    ABSL_ASSIGN_OR_RETURN(const MatmulResult alone, client.Linear(x, weight, call));
    probes.items.push_back({x, alone.tensor});
    all_inputs.Append(x.part(Part::kValues));
    std::ranges::copy(alone.tensor.Values(), std::back_inserter(all_answers));
  }

  Operands<Tensor> operands;
  ABSL_ASSIGN_OR_RETURN(operands.a,
                        Tensor::Create({input.dtype, {count * input.rows(), input.columns()}}, {all_inputs}));
  ABSL_ASSIGN_OR_RETURN(operands.b, client.Get(weight));
  MatmulOptions options = call.options;
  options.transpose_b = true;
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> exact, Fp64Reference(operands, options));
  probes.error = RelativeError(all_answers, exact);
  probes.tolerance = Tolerance(input, weight.spec, options, probes.items.front().answer.spec().dtype);
  return probes;
}

}  // namespace gemmd::cli
