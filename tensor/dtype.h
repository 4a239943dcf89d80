// Element types.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace gemmd {

enum class DType : uint8_t {
  kFloat64,
  kFloat32,
  kFloat16,
  kBFloat16,
  kFloat8E4M3,
  kFloat8E5M2,
  kInt32,
  kInt8,
  kInt4,
};

inline constexpr std::array kAllDTypes = {
    DType::kFloat64,    DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kFloat8E4M3,
    DType::kFloat8E5M2, DType::kInt32,   DType::kInt8,    DType::kInt4,
};

constexpr int Bits(DType dtype) {
  switch (dtype) {
    case DType::kFloat64:
      return 64;
    case DType::kFloat32:
    case DType::kInt32:
      return 32;
    case DType::kFloat16:
    case DType::kBFloat16:
      return 16;
    case DType::kInt4:
      return 4;
    default:
      return 8;
  }
}

// Bytes that `count` consecutive elements take.
constexpr int64_t ByteCount(DType dtype, int64_t count) { return (count * Bits(dtype) + 7) / 8; }

constexpr bool IsFloat(DType dtype) { return dtype <= DType::kFloat8E5M2; }
constexpr bool IsFloat8(DType dtype) { return IsFloat(dtype) && Bits(dtype) == 8; }
// A float with enough range to be useful without scales.
constexpr bool IsWideFloat(DType dtype) { return IsFloat(dtype) && Bits(dtype) >= 16; }

// NumPy's and ml_dtypes' names: "float32", "bfloat16", "float8_e4m3fn", ...
std::string_view Name(DType dtype);
absl::StatusOr<DType> ParseDType(std::string_view name);

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(Name(dtype));
}

}  // namespace gemmd
