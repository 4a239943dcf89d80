#include "kernels/sm90/tensor_map.h"

#include <cuda_runtime_api.h>

#include <array>

#include "absl/strings/str_cat.h"

namespace gemmd::sm90 {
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

}  // namespace gemmd::sm90
