#include "server/engine/staging.h"

#include <string>

#include "absl/status/status_macros.h"
#include "kernels/epilogue.h"
#include "tensor/scalar.h"

namespace gemmd {
namespace {

// One operand of each job, which together become one tensor.
using Pieces = absl::InlinedVector<const Operand*, 1>;

TensorSpec StackedSpec(const Pieces& pieces, int64_t columns) {
  TensorSpec spec = SpecOf(*pieces.front());
  if (pieces.size() == 1) return spec;
  spec.shape = {0, columns};
  for (const Operand* piece : pieces) spec.shape[0] += SpecOf(*piece).elements() / columns;
  if (spec.quant) spec.quant = {.block_rows = 1};  // Jobs differ in their scales, and in how they give them.
  return spec;
}

void Stack(const Pieces& pieces, const PerPart<void*>& to) {
  if (pieces.size() == 1) {
    for (Part part : kAllParts) CopyBytes(std::get<Tensor>(*pieces.front()).part(part), to[part]);
    return;
  }
  auto* values = static_cast<std::byte*>(to[Part::kValues]);
  auto* row_scales = static_cast<float*>(to[Part::kScales]);
  for (const Operand* piece : pieces) {
    const auto& tensor = std::get<Tensor>(*piece);
    const TensorSpec& spec = tensor.spec();
    CopyBytes(tensor.part(Part::kValues), values);
    values += spec.Bytes(Part::kValues);
    if (!spec.quant) continue;
    const std::string scales(tensor.part(Part::kScales));
    for (int64_t row = 0; row < spec.rows(); ++row) {
      *row_scales++ = LoadElement<float>(spec.quant->scale_dtype, scales.data(), row / spec.block_rows());
    }
  }
}

struct Placement {
  Pieces pieces;
  TensorSpec spec;
  int64_t offset = 0;
};

}  // namespace

bool StacksByRows(const Job& job) {
  const Product& product = job.product;
  const auto* a = std::get_if<Tensor>(&job.operands.a);
  return a != nullptr && HasOuterScales(TensorView::Of(a->spec())) && !product.options.transpose_a &&
         product.k > 0 && product.result.elements() > 0 &&
         product.result.elements() == product.m * product.n &&
         (!job.operands.c || std::holds_alternative<Tensor>(*job.operands.c)) && !job.result_on_device;
}

absl::StatusOr<StagedOperands> StageOperands(Jobs jobs, Resources& resources) {
  const Job& first = *jobs.front();
  Operands<Placement> placements =
      first.operands.Map([](const Operand& operand) { return Placement{{&operand}, SpecOf(operand)}; });
  for (const std::unique_ptr<Job>& job : jobs.subspan(1)) {
    placements.a.pieces.push_back(&job->operands.a);
    if (placements.c && job->operands.c) placements.c->pieces.push_back(&*job->operands.c);
  }
  placements.a.spec = StackedSpec(placements.a.pieces, first.product.k);
  if (placements.c) placements.c->spec = StackedSpec(placements.c->pieces, first.product.n);

  StagedOperands staged;
  placements.ForEach([&](Placement& placement) {
    placement.offset = staged.bytes;
    if (std::holds_alternative<Tensor>(*placement.pieces.front()))
      staged.bytes += PartLayout(placement.spec).bytes;
  });
  ABSL_ASSIGN_OR_RETURN(staged.pinned, resources.pinned_pool.Take(staged.bytes));
  ABSL_ASSIGN_OR_RETURN(staged.device, resources.device_pool.Take(staged.bytes));
  staged.views = placements.Map([&](const Placement& placement) {
    if (const auto* resident = std::get_if<TensorHandle>(placement.pieces.front()))
      return (*resident)->tensor.view();
    Stack(placement.pieces, PartLayout(placement.spec).At(staged.pinned.get() + placement.offset));
    return CanonicalView(placement.spec, staged.device.get() + placement.offset);
  });
  return staged;
}

}  // namespace gemmd
