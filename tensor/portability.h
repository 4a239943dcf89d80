// What lets one function serve both the host and a GPU, without including any CUDA header.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define GEMMD_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define GEMMD_HOST_DEVICE inline
#endif

namespace gemmd {

constexpr int64_t CeilDiv(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t RoundUp(int64_t value, int64_t multiple) { return CeilDiv(value, multiple) * multiple; }

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = 1024 * kKiB;
constexpr int64_t kGiB = 1024 * kMiB;

}  // namespace gemmd
