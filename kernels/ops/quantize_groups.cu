// Rounds an uploaded weight to INT4.
#include "absl/status/status_macros.h"
#include "kernels/ops/for_each.cuh"
#include "kernels/ops/ops.h"
#include "tensor/quantize.h"

namespace gemmd {
namespace {

struct GroupScaler {
  GEMMD_HOST_DEVICE void operator()(int64_t /*matrix*/, int64_t row, int64_t group) const {
    float extreme = 0;
    for (int64_t column = group * group_size; column < (group + 1) * group_size && column < columns;
         ++column) {
      extreme = FurtherFromZero(extreme, from.Load<float>(0, row, column));
    }
    scales[row * groups + group] = Int4Scale(extreme);
  }

  Strided from;
  BFloat16* scales;
  int64_t columns;
  int64_t group_size;
  int64_t groups;
};

struct PairQuantizer {
  GEMMD_HOST_DEVICE void operator()(int64_t /*matrix*/, int64_t row, int64_t pair) const {
    const BFloat16 scale = scaler.scales[row * scaler.groups + 2 * pair / scaler.group_size];
    const auto nibble = [&](int64_t column) {
      return column < scaler.columns ? QuantizeInt4(scaler.from.Load<float>(0, row, column), scale) : 0;
    };
    values[row * CeilDiv(scaler.columns, 2) + pair] =
        static_cast<uint8_t>(nibble(2 * pair) | nibble(2 * pair + 1) << 4);
  }

  GroupScaler scaler;
  uint8_t* values;
};

}  // namespace

absl::Status QuantizeGroups(Stream& stream, const TensorView& from, int64_t group_size,
                            const PerPart<void*>& to) {
  const GroupScaler scaler{Strided::Of(from), static_cast<BFloat16*>(to[Part::kScales]), from.columns,
                           group_size, CeilDiv(from.columns, group_size)};
  ABSL_RETURN_IF_ERROR(ForEachElement(stream, {1, from.rows, scaler.groups}, scaler));
  return ForEachElement(stream, {1, from.rows, CeilDiv(from.columns, 2)},
                        PairQuantizer{scaler, static_cast<uint8_t*>(to[Part::kValues])});
}

}  // namespace gemmd
