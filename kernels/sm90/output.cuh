// Takes finished sums from registers to D.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/epilogue.h"

namespace gemmd::sm90 {

class Output {
 public:
  explicit Output(const Problem& problem)
      : rows_(static_cast<int>(problem.m())),
        columns_(static_cast<int>(problem.n())),
        simple_(!problem.c && problem.activation == Activation::kNone),
        paired_(columns_ % 2 == 0 && problem.d.pitch % 2 == 0),
        epilogue_(Epilogue::Of(problem, true, false)) {}

  __device__ int rows() const { return rows_; }

  // An element is sum * RowFactor + Bias. Kernels fetch both early, to keep loads out of their last steps.
  __device__ float RowFactor(int row) const { return row < rows_ ? epilogue_.RowFactor<float>(0, row) : 0; }
  __device__ float Bias(int column) const { return column < columns_ ? epilogue_.Bias<float>(column) : 0; }

  // Calls `body(write)`, where `write(row, column, float2)` stores two such elements from an even column on,
  // and passes over what lies outside D. The choice of type is made here, once, and not in the body's loop.
  template <typename Body>
  __device__ void WithWriter(Body body) const {
    if (simple_ && epilogue_.d.dtype == DType::kBFloat16) {
      body([&](int row, int column, float2 pair) { Write(row, column, __float22bfloat162_rn(pair)); });
    } else if (simple_ && epilogue_.d.dtype == DType::kFloat32) {
      body([&](int row, int column, float2 pair) { Write(row, column, pair); });
    } else if (simple_) {
      body([&](int row, int column, float2 pair) { Write(row, column, __float22half2_rn(pair)); });
    } else {
      body([&](int row, int column, float2 pair) { CompleteAndWrite(row, column, pair); });
    }
  }

 private:
  template <typename Pair>
  __device__ void Write(int row, int column, const Pair& pair) const {
    auto* to = static_cast<decltype(pair.x)*>(epilogue_.d.data) + row * epilogue_.d.row_stride + column;
    const bool inside = row < rows_ && column < columns_;
    if (inside && paired_) *reinterpret_cast<Pair*>(to) = pair;
    if (inside && !paired_) to[0] = pair.x;
    if (inside && !paired_ && column + 1 < columns_) to[1] = pair.y;
  }

  __device__ void CompleteAndWrite(int row, int column, float2 pair) const {
#pragma unroll 1
    for (int i = 0; i < 2 && row < rows_ && column + i < columns_; ++i) {
      const float value = epilogue_.Complete(i == 0 ? pair.x : pair.y, 0, row, column + i);
      const int64_t index = row * epilogue_.d.row_stride + column + i;
      if (epilogue_.d.dtype == DType::kFloat32) static_cast<float*>(epilogue_.d.data)[index] = value;
      if (epilogue_.d.dtype == DType::kFloat16) static_cast<__half*>(epilogue_.d.data)[index] = value;
      if (epilogue_.d.dtype == DType::kBFloat16) static_cast<__nv_bfloat16*>(epilogue_.d.data)[index] = value;
    }
  }

  int rows_;
  int columns_;
  bool simple_;  // Nothing follows the bias.
  bool paired_;  // Every pair is whole and aligned.
  Epilogue epilogue_;
};

}  // namespace gemmd::sm90
