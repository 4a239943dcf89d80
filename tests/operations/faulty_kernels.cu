#include <cstdint>
#include <cuda/std/chrono>

#include "tests/operations/faulty_kernels.h"

namespace gemmd {
namespace {

__global__ void WriteTo(int* address) { *address = 1; }

__global__ void Spin(double seconds) {
  using Clock = cuda::std::chrono::system_clock;
  const auto end = Clock::now() + cuda::std::chrono::nanoseconds(static_cast<int64_t>(seconds * 1e9));
  while (Clock::now() < end) __nanosleep(1000);
}

}  // namespace

void LaunchFault(cudaStream_t stream) { WriteTo<<<1, 1, 0, stream>>>(nullptr); }

void LaunchSpin(cudaStream_t stream, double seconds) { Spin<<<1, 1, 0, stream>>>(seconds); }

}  // namespace gemmd
