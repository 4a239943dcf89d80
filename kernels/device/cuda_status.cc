#include "kernels/device/cuda_status.h"

#include "absl/strings/str_cat.h"

namespace gemmd {

absl::Status CudaStatus(cudaError_t error, std::string_view doing) {
  if (error == cudaSuccess) return absl::OkStatus();
  // Reading the thread's error clears it. Only one that has poisoned the context comes straight back.
  cudaGetLastError();
  const bool poisoned = cudaFree(nullptr) != cudaSuccess;
  absl::StatusCode code = absl::StatusCode::kInternal;
  if (error == cudaErrorMemoryAllocation) code = absl::StatusCode::kResourceExhausted;
  if (poisoned) code = absl::StatusCode::kUnavailable;
  return {code, absl::StrCat(doing, ": ", cudaGetErrorString(error))};
}

}  // namespace gemmd
