// Requests activations for shared memory.
#pragma once

#include "absl/status/status_macros.h"
#include "kernels/mma/operands.h"
#include "kernels/sm90/launch_context.h"
#include "kernels/sm90/ptx.cuh"
#include "kernels/sm90/tensor_map.h"

namespace gemmd::sm90 {

// The copy engine is slow to fill rows past a matrix's end with zeros. So the last box is shorter, and the
// rows that it lacks hold anything. They reach only sums that are not stored.
class ActivationSource {
 public:
  static absl::StatusOr<ActivationSource> Of(const Problem& problem, int box_rows,
                                             const LaunchContext& context) {
    ABSL_ASSIGN_OR_RETURN(const TensorView a, ReadableActivations(problem, /*zero_padding=*/false,
                                                                  context.stream, context.workspace));
    ActivationSource source{};
    source.rows_ = static_cast<int>(a.rows);
    source.last_box_ = (source.rows_ - 1) / box_rows * box_rows;
    if (source.last_box_ > 0) {
      ABSL_ASSIGN_OR_RETURN(source.whole_, DescribeBoxes(a, box_rows));
    }
    ABSL_ASSIGN_OR_RETURN(source.last_, DescribeBoxes(a, source.rows_ - source.last_box_));
    return source;
  }

  __device__ void PrefetchDescriptors() const {
    PrefetchDescriptor(last_);
    if (last_box_ > 0) PrefetchDescriptor(whole_);
  }

  // How many of `rows` rows from `first_row` on exist.
  __device__ int RowsInside(int first_row, int rows) const { return min(rows, rows_ - first_row); }

  // The box that starts at `row`, and has this index along K.
  __device__ void Request(std::byte* shared, int row, int box, Barrier& barrier, bool to_pair = false) const {
    BoxLoad(shared, row < last_box_ ? whole_ : last_, box * kSwizzleBytes, row, barrier, to_pair);
  }

 private:
  CUtensorMap whole_;
  CUtensorMap last_;
  int rows_;
  int last_box_;  // Its first row.
};

}  // namespace gemmd::sm90
