// Requests a packed weight's units, and their activations, for shared memory.
#pragma once

#include <algorithm>

#include "cutlass/fast_math.h"
#include "kernels/packed_int4.h"
#include "kernels/sm90/wgmma.cuh"

namespace gemmd::sm90 {

// In shared memory every unit is followed by its records, even if the weight keeps them in its table. So a
// main loop never knows the difference.
class Int4Source {
 public:
  explicit Int4Source(const TensorView& weight)
      : Int4Source(static_cast<const std::byte*>(weight.data), PackedInt4Layout(weight)) {}

  __device__ int tiles() const { return tiles_; }
  __device__ int units() const { return units_; }
  __device__ int shared_unit_bytes() const { return shared_unit_bytes_; }

  // Counts `count` * shared_unit_bytes() bytes on `barrier`.
  __device__ void Request(std::byte* shared, int tile, int first_unit, int count, Barrier& barrier,
                          CacheHint hint) const {
    if (table_ == nullptr) {
      BulkLoad(shared, Unit(tile, first_unit), count * unit_bytes_, barrier, hint);
      return;
    }
    const int record_bytes = shared_unit_bytes_ - unit_bytes_;
#pragma unroll 1
    for (int unit = first_unit; unit < first_unit + count; ++unit, shared += shared_unit_bytes_) {
      const std::byte* record = table_ + (int64_t{tile} * groups_ + group_units_.div(unit)) * record_bytes;
      BulkLoad(shared, Unit(tile, unit), unit_bytes_, barrier, hint);
      BulkLoad(shared + unit_bytes_, record, record_bytes, barrier, CacheHint::EVICT_NORMAL);
    }
  }

  __device__ void PrefetchToL2(int tile, int first_unit, int count, CacheHint hint) const {
    BulkPrefetchToL2(Unit(tile, first_unit), count * unit_bytes_, hint);
  }

 private:
  Int4Source(const std::byte* data, const PackedInt4Layout& layout)
      : data_(data),
        table_(layout.unit_records == 0 ? data + layout.RecordOffset(0, 0) : nullptr),
        tiles_(static_cast<int>(layout.tiles)),
        units_(static_cast<int>(layout.units)),
        unit_bytes_(layout.unit_bytes),
        shared_unit_bytes_(layout.UnitWithRecordsBytes()),
        groups_(static_cast<int>(layout.groups())),
        group_units_(
            static_cast<int>(std::min(CeilDiv(layout.group_size, PackedInt4Layout::kUnitK), layout.units))) {}

  __device__ const std::byte* Unit(int tile, int unit) const {
    return data_ + (int64_t{tile} * units_ + unit) * unit_bytes_;
  }

  const std::byte* data_;
  const std::byte* table_;
  int tiles_;
  int units_;
  int unit_bytes_;
  int shared_unit_bytes_;
  int groups_;
  cutlass::FastDivmod group_units_;
};

// Counts `count` * 128 elements on `barrier` for each row of a box. Boxes are placed kRows rows apart.
template <typename Element, int kRows>
__device__ inline void RequestActivations(std::byte* shared, const CUtensorMap& activations, int first_unit,
                                          int count, int first_row, Barrier& barrier) {
  constexpr int kUnitBoxes = sizeof(Element);
#pragma unroll 1
  for (int box = 0; box < count * kUnitBoxes; ++box) {
    BoxLoad(shared + box * kRows * kSwizzleBytes, activations,
            (first_unit * kUnitBoxes + box) * kSwizzleBytes, first_row, barrier);
  }
}

}  // namespace gemmd::sm90
