// Takes finished sums from registers to D.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/epilogue.h"
#include "kernels/sm90/ptx.cuh"

namespace gemmd::sm90 {

// D's rows must lie one directly after the other.
class Output {
 public:
  explicit Output(const Problem& problem)
      : rows_(static_cast<int>(problem.m())),
        columns_(static_cast<int>(problem.n())),
        simple_(!problem.c && problem.activation == Activation::kNone),
        epilogue_(Epilogue::Of(problem, true, false)) {}

  __device__ int rows() const { return rows_; }

  // Kernels fetch these early, to keep global loads out of their last steps.
  __device__ float RowFactor(int row) const { return row < rows_ ? epilogue_.RowFactor<float>(0, row) : 0; }
  __device__ float Bias(int column) const { return column < columns_ ? epilogue_.Bias<float>(column) : 0; }

  // Finishes and stores a thread's share of kOctets octets of rows, passing over what lies outside D. `row`
  // and `column` are its first element's, and `row_factors` starts at that row. Each choice is made once for
  // all the elements, so that their instructions interleave.
  template <int kOctets>
  __device__ void Store(const float4 (&sums)[kOctets], int row, int column, const float* row_factors,
                        float2 bias) const {
    float2 pairs[2 * kOctets];
#pragma unroll
    for (int i = 0; i < kOctets; ++i) {
      const float2 factor = *reinterpret_cast<const float2*>(row_factors + 8 * i);
      pairs[2 * i] = {fmaf(sums[i].x, factor.x, bias.x), fmaf(sums[i].z, factor.x, bias.y)};
      pairs[2 * i + 1] = {fmaf(sums[i].y, factor.y, bias.x), fmaf(sums[i].w, factor.y, bias.y)};
    }
    const Place place{row, column, column < columns_ ? rows_ - row : 0, column + 1 < columns_};
    if (!simple_) {
      if (epilogue_.c.data != nullptr) AddC(pairs, place);
      ActivateAll(pairs);
    }
    if (epilogue_.d.dtype == DType::kBFloat16) {
      Write(pairs, place, [](float2 pair) { return __float22bfloat162_rn(pair); });
    } else if (epilogue_.d.dtype == DType::kFloat32) {
      Write(pairs, place, [](float2 pair) { return pair; });
    } else {
      Write(pairs, place, [](float2 pair) { return __float22half2_rn(pair); });
    }
  }

 private:
  struct Place {
    int row;
    int column;
    int rows_inside;
    bool second_inside;
  };

  // How far below the first pair this one is.
  static constexpr int RowOf(int pair) { return pair / 2 * 8 + pair % 2; }

  template <int kPairs>
  __device__ void AddC(float2 (&pairs)[kPairs], const Place& place) const {
    const Strided& c = epilogue_.c;
    const auto beta = static_cast<float>(epilogue_.beta);
    VisitElements(c.dtype, c.data, [&](const auto* elements) {
      if constexpr (sizeof(*elements) == 2 || std::is_same_v<decltype(elements), const float*>) {
#pragma unroll
        for (int i = 0; i < kPairs; ++i) {
          const auto* from = elements + (place.row + RowOf(i)) * c.row_stride + place.column;
          if (RowOf(i) < place.rows_inside) pairs[i].x = fmaf(beta, ScalarCast<float>(from[0]), pairs[i].x);
          if (RowOf(i) < place.rows_inside && place.second_inside)
            pairs[i].y = fmaf(beta, ScalarCast<float>(from[1]), pairs[i].y);
        }
      }
    });
  }

  template <int kPairs>
  __device__ void ActivateAll(float2 (&pairs)[kPairs]) const {
#pragma unroll
    for (int index = 1; index <= static_cast<int>(Activation::kSilu); ++index) {
      const auto activation = static_cast<Activation>(index);
      if (epilogue_.activation != activation) continue;
#pragma unroll
      for (float2& pair : pairs) pair = {Activate(activation, pair.x), Activate(activation, pair.y)};
    }
  }

  template <int kPairs, typename Narrow>
  __device__ void Write(const float2 (&pairs)[kPairs], const Place& place, Narrow narrow) const {
    using Pair = decltype(narrow(pairs[0]));
    auto* first =
        static_cast<decltype(Pair::x)*>(epilogue_.d.data) + int64_t{place.row} * columns_ + place.column;
    const int64_t stride = columns_;
    if (columns_ % 2 == 0) {
#pragma unroll
      for (int i = 0; i < kPairs; ++i) {
        StoreIf(RowOf(i) < place.rows_inside, reinterpret_cast<Pair*>(first + RowOf(i) * stride),
                narrow(pairs[i]));
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      if (RowOf(i) < place.rows_inside) first[RowOf(i) * stride] = narrow(pairs[i]).x;
      if (RowOf(i) < place.rows_inside && place.second_inside)
        first[RowOf(i) * stride + 1] = narrow(pairs[i]).y;
    }
  }

  int rows_;
  int columns_;
  bool simple_;  // Nothing follows the bias.
  Epilogue epilogue_;
};

}  // namespace gemmd::sm90
