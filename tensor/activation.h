// Activation functions, for the host and for GPUs.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "tensor/portability.h"

namespace gemmd {

enum class Activation : uint8_t { kNone, kRelu, kGelu, kGeluTanh, kSilu };

// NaN stays NaN. The forms avoid `1 + erf` and `1 + tanh`, which cancel for negative inputs.
template <typename T>
GEMMD_HOST_DEVICE T Activate(Activation activation, T x) {
  if (activation == Activation::kNone) return x;
  if (activation == Activation::kRelu) return x < 0 ? T{0} : x;
  if (activation == Activation::kGelu) return x / 2 * std::erfc(x * static_cast<T>(-std::numbers::sqrt2 / 2));
  constexpr auto kSlope = static_cast<T>(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  const T logit = activation == Activation::kSilu ? x : kSlope * (x + static_cast<T>(0.044715) * x * x * x);
#ifdef __CUDA_ARCH__
  // Within a few last places, and several times faster. The tensor cores idle while this runs.
  if constexpr (std::is_same_v<T, float>) return __fdividef(x, 1 + __expf(-logit));
#endif
  return x / (1 + std::exp(-logit));
}

}  // namespace gemmd
