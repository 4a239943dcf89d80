#include <algorithm>
#include <vector>

#include "absl/status/status_macros.h"
#include "bench/contender.h"
#include "bench/cutlass/collective.h"
#include "bench/cutlass/weight_layout.cuh"
#include "tensor/scalar.h"

namespace gemmd::bench {
namespace {

constexpr int64_t kWorkspaceBytes = 256 * kMiB;
// Lifts the scales into FP8's normal range, as vLLM's channel scales do. Alpha undoes it.
constexpr float kScaleBoost = 1024;

absl::Status Require(bool succeeded) {
  return succeeded ? absl::OkStatus() : absl::InternalError("CUTLASS could not prepare its weight");
}

// The weight's values, re-encoded for the collective's table look-up and shuffled.
absl::Status PrepareValues(const Workload& workload, std::byte* to) {
  const Gpu& gpu = workload.gpu();
  const auto n = static_cast<int>(workload.product().n);
  const auto k = static_cast<int>(workload.product().k);
  std::string period(workload.weight_period().part(Part::kValues));
  for (char& pair : period) pair = static_cast<char>(pair ^ 0x88);  // Two's complement.
  const int64_t bytes = int64_t{n} * k / 2;
  const int64_t period_bytes = std::min<int64_t>(std::ssize(period), bytes);

  ABSL_ASSIGN_OR_RETURN(const Buffer plain, gpu.device.Allocate(Memory::kDevice, bytes));
  auto* values = reinterpret_cast<cutlass::int4b_t*>(plain.get());
  ABSL_RETURN_IF_ERROR(gpu.stream.Copy(values, period.data(), period_bytes));
  ABSL_RETURN_IF_ERROR(gpu.stream.Synchronize());
  ABSL_RETURN_IF_ERROR(Require(cutlass::unified_encode_int4b(values, values, 2 * period_bytes) &&
                               cudaDeviceSynchronize() == cudaSuccess));
  for (int64_t filled = period_bytes; filled < bytes; filled *= 2) {
    ABSL_RETURN_IF_ERROR(
        gpu.stream.Copy(plain.get() + filled, plain.get(), std::min(filled, bytes - filled)));
  }
  ABSL_RETURN_IF_ERROR(gpu.stream.Synchronize());
  const auto by_rows =
      cute::make_layout(cute::make_shape(n, k, 1), cute::make_stride(int64_t{k}, cute::_1{}, int64_t{0}));
  cutlass::reorder_tensor(values, by_rows, reinterpret_cast<cutlass::int4b_t*>(to), ShuffledLayout(n, k));
  return Require(cudaDeviceSynchronize() == cudaSuccess);
}

absl::Status PrepareScales(const Workload& workload, std::byte* to) {
  const Gpu& gpu = workload.gpu();
  const TensorSpec& period = workload.weight_period().spec();
  const std::string scales(workload.weight_period().part(Part::kScales));
  const int64_t groups = period.scale_columns();
  std::vector<cutlass::packed_scale_t<CutlassFloat8>> period_tables;
  period_tables.reserve(period.rows() * groups);
  for (int64_t i = 0; i < period.rows() * groups; ++i) {
    period_tables.emplace_back(
        CutlassFloat8(LoadElement<float>(period.quant->scale_dtype, scales.data(), i) * kScaleBoost));
  }
  decltype(period_tables) tables;
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t channel = 0; channel < workload.product().n; ++channel) {
      tables.push_back(period_tables[channel % period.rows() * groups + group]);
    }
  }
  ABSL_RETURN_IF_ERROR(gpu.stream.Copy(to, tables.data(), std::ssize(tables) * sizeof(ScaleTable)));
  return gpu.stream.Synchronize();
}

}  // namespace

Contenders CutlassContenders(const Workload& workload) {
  const Gpu& gpu = workload.gpu();
  const Product& product = workload.product();
  if (!IsFloat8(workload.activations().spec().dtype) || workload.weight().spec().quant != kPlainGroups ||
      workload.operands().bias || product.n % 64 != 0 || product.k % kPlainGroups.block_columns != 0) {
    return std::vector<Contender>();
  }
  const int64_t value_bytes = product.n * product.k / 2;
  const int64_t bytes = value_bytes + product.n * product.k / kPlainGroups.block_columns * sizeof(ScaleTable);
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte[]> weights,
                        gpu.device.Allocate(Memory::kDevice, bytes));
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte[]> workspace, gpu.pool.Take(kWorkspaceBytes));
  ABSL_RETURN_IF_ERROR(PrepareValues(workload, weights.get()));
  ABSL_RETURN_IF_ERROR(PrepareScales(workload, weights.get() + value_bytes));

  const auto variant = [&](const Collective& collective, int splits, bool overlap) -> Launch {
    return [=, &workload](std::byte* copy) {
      const bool launched = collective.launch(
          {static_cast<int>(product.m), static_cast<int>(product.n), static_cast<int>(product.k),
           workload.activations().view().data, copy, copy + value_bytes, 1 / kScaleBoost,
           workload.result().view().data, workspace.get(), kWorkspaceBytes, gpu.device.info().processors,
           splits, overlap, gpu.stream.ForLaunch()});
      return launched ? absl::OkStatus() : absl::UnimplementedError("this tile cannot take the shape");
    };
  };
  Contender plain{.implementation = "cutlass",
                  .precision = Precision::kFast,
                  .weights = weights,
                  .weight_bytes = bytes,
                  .variants = {}};
  Contender tuned = plain;
  tuned.implementation = "tuned_cutlass";
  for (const Collective& collective : Collectives()) {
    if (product.m >= 1024 && collective.tile_rows < 128) continue;  // Far behind, and slow to time.
    if (!collective.splits_k) plain.variants.push_back(variant(collective, 1, false));
    for (int splits = 1; splits <= (collective.splits_k ? 8 : 1); splits *= 2) {
      tuned.variants.push_back(variant(collective, splits, true));
    }
  }
  return std::vector{plain, tuned};
}

}  // namespace gemmd::bench
