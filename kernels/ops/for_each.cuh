// Runs one function over a grid of elements on either device, so that each operation is written once.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/device/cuda_status.h"
#include "kernels/device/device.h"
#include "tensor/portability.h"

namespace gemmd {

struct Extent {
  int64_t matrices = 1;
  int64_t rows = 1;
  int64_t columns = 1;
};

// Up to kCapacity neighbours in a row. A GPU thread takes one element, so that a warp's accesses coalesce.
// The CPU takes many, so that it decides on types and scales once for all of them.
template <int kCapacity>
struct Run {
  int64_t matrix;
  int64_t row;
  int64_t column;
  int count;
};

constexpr int kForEachThreads = 256;

template <typename Function>
__global__ void __launch_bounds__(kForEachThreads) ForEachKernel(Extent extent, Function function) {
  const int64_t elements = extent.matrices * extent.rows * extent.columns;
  const int64_t threads = int64_t{gridDim.x} * kForEachThreads;
  for (int64_t i = int64_t{blockIdx.x} * kForEachThreads + threadIdx.x; i < elements; i += threads) {
    const int64_t line = i / extent.columns;
    const int64_t matrix = extent.matrices == 1 ? 0 : line / extent.rows;
    function(Run<1>{matrix, line - matrix * extent.rows, i - line * extent.columns, 1});
  }
}

// Calls `function` with runs that cover `extent`, in any order.
template <typename Function>
absl::Status ForEachRun(Stream& stream, const Extent& extent, const Function& function) {
  const int64_t elements = extent.matrices * extent.rows * extent.columns;
  if (elements == 0) return absl::OkStatus();
  if (cudaStream_t gpu = stream.ForLaunch()) {
    constexpr int64_t kMostBlocks = 1 << 14;
    const auto blocks = static_cast<unsigned>(std::min(CeilDiv(elements, kForEachThreads), kMostBlocks));
    ForEachKernel<<<blocks, kForEachThreads, 0, gpu>>>(extent, function);
    return CudaStatus(cudaGetLastError(), "launching an elementwise kernel");
  }
  constexpr int kCapacity = 128;
  for (int64_t matrix = 0; matrix < extent.matrices; ++matrix) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      for (int64_t column = 0; column < extent.columns; column += kCapacity) {
        const auto count = static_cast<int>(std::min<int64_t>(kCapacity, extent.columns - column));
        function(Run<kCapacity>{matrix, row, column, count});
      }
    }
  }
  return absl::OkStatus();
}

template <typename Function>
struct ElementByElement {
  template <int kCapacity>
  GEMMD_HOST_DEVICE void operator()(const Run<kCapacity>& run) const {
    for (int i = 0; i < run.count; ++i) function(run.matrix, run.row, run.column + i);
  }

  Function function;
};

// Calls `function(matrix, row, column)` for each element of `extent`.
template <typename Function>
absl::Status ForEachElement(Stream& stream, const Extent& extent, const Function& function) {
  return ForEachRun(stream, extent, ElementByElement<Function>{function});
}

}  // namespace gemmd
