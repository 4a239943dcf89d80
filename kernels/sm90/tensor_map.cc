#include "kernels/sm90/tensor_map.h"

#include <cuda_runtime_api.h>

#include <array>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/ops/ops.h"

namespace gemmd::sm90 {
bool FitsCopyEngine(const TensorView& view) {
  return !view.transposed && ByteCount(view.dtype, view.pitch) % 16 == 0 &&
         reinterpret_cast<uintptr_t>(view.origin()) % 16 == 0;
}

absl::StatusOr<CUtensorMap> DescribeBoxes(const TensorView& view, int box_rows) {
  // Asked of the runtime, because a program that links the driver cannot start on a machine without one.
  static const auto encode = [] {
    void* entry = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &entry, 12000, cudaEnableDefault);
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(entry);
  }();
  if (encode == nullptr) return absl::InternalError("the driver lacks cuTensorMapEncodeTiled");

  const std::array<cuuint64_t, 2> size = {static_cast<cuuint64_t>(ByteCount(view.dtype, view.columns)),
                                          static_cast<cuuint64_t>(view.rows)};
  const auto pitch = static_cast<cuuint64_t>(ByteCount(view.dtype, view.pitch));
  const std::array<cuuint32_t, 2> box = {128, static_cast<cuuint32_t>(box_rows)};
  const std::array<cuuint32_t, 2> step = {1, 1};
  CUtensorMap map;
  const CUresult result =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, view.origin(), size.data(), &pitch, box.data(),
             step.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS)
    return absl::InternalError(absl::StrCat("cuTensorMapEncodeTiled failed with ", result));
  return map;
}

absl::StatusOr<CUtensorMap> MapActivations(const Problem& problem, int box_rows, Stream& stream,
                                           Workspace& workspace) {
  const TensorView& a = problem.a;
  if (FitsCopyEngine(a) && !problem.b.quant.has_group_index) {
    return DescribeBoxes(a, box_rows);
  }
  TensorView copy = TensorView::Dense(a.dtype, nullptr, a.rows, a.columns, RoundUp(a.columns, 16));
  ABSL_ASSIGN_OR_RETURN(copy.data, workspace.Take(ByteCount(a.dtype, copy.batch_stride())));
  ABSL_RETURN_IF_ERROR(problem.b.quant.has_group_index ? ArrangeForInt4(stream, a, problem.b, copy)
                                                       : Convert(stream, 1, a, /*dequantize=*/false, copy));
  return DescribeBoxes(copy, box_rows);
}

}  // namespace gemmd::sm90
