// CUTLASS calls this one driver function directly. Answering through the runtime spares the program a link to
// the driver, without which it could not even start on a machine that has no GPU.
#include <cuda.h>
#include <cuda_runtime_api.h>

CUresult cuDriverGetVersion(int* version) {
  return cudaDriverGetVersion(version) == cudaSuccess ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}
