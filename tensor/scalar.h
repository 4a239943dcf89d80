// Reading and writing single elements of every type, with the same bits on the host and on a GPU.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "tensor/dtype.h"
#include "tensor/portability.h"

namespace gemmd {

// A binary float narrower than FP32. Conversion rounds to nearest, ties to even; a value out of range
// becomes infinity, or NaN in a format that has none.
template <typename Storage, int kExponentBits, bool kHasInfinity>
class NarrowFloat {
 public:
  NarrowFloat() = default;
  GEMMD_HOST_DEVICE explicit NarrowFloat(float value) : bits_(Encode(value)) {}

  GEMMD_HOST_DEVICE explicit operator float() const {
    const uint32_t sign = (uint32_t{bits_} >> kSignBit) << 31;
    const uint32_t magnitude = bits_ & kNan;
    uint32_t wide = (magnitude << kDroppedBits) + kRebias;
    if constexpr (kExponentBits < 8) {
      // A subnormal is its code times the smallest step.
      if (magnitude >> kMantissaBits == 0)
        wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * kStep);
      if (magnitude >= kOverflow) wide |= kFloatInfinity;
    }
    return std::bit_cast<float>(sign | wide);
  }

 private:
  static constexpr int kSignBit = 8 * sizeof(Storage) - 1;
  static constexpr int kMantissaBits = kSignBit - kExponentBits;
  static constexpr int kDroppedBits = 23 - kMantissaBits;
  static constexpr uint32_t kRebias = (128U - (1U << (kExponentBits - 1))) << 23;
  static constexpr uint32_t kNan = (1U << kSignBit) - 1;
  static constexpr uint32_t kOverflow = kHasInfinity ? kNan >> kMantissaBits << kMantissaBits : kNan;
  static constexpr uint32_t kFloatInfinity = 0x7f800000;
  static constexpr uint32_t kSmallestNormal = kRebias + (1U << 23);
  static constexpr float kStep = std::bit_cast<float>(kSmallestNormal) / (1 << kMantissaBits);

  GEMMD_HOST_DEVICE static Storage Encode(float value) {
    const uint32_t sign = std::bit_cast<uint32_t>(value) >> 31 << kSignBit;
    const uint32_t wide = std::bit_cast<uint32_t>(value) & 0x7fffffff;
    const uint32_t tie_to_even = (1U << (kDroppedBits - 1)) - 1 + (wide >> kDroppedBits & 1);
    uint32_t code = (wide - kRebias + tie_to_even) >> kDroppedBits;
    if constexpr (kExponentBits < 8) {
      // Adding a float whose last place is one step makes the adder round to a subnormal's code.
      constexpr float kAnchor = kStep * (1 << 23);
      if (wide < kSmallestNormal) {
        code =
            std::bit_cast<uint32_t>(std::bit_cast<float>(wide) + kAnchor) - std::bit_cast<uint32_t>(kAnchor);
      }
      if (code > kOverflow) code = kOverflow;
    }
    return static_cast<Storage>(sign | (wide > kFloatInfinity ? kNan : code));
  }

  Storage bits_;
};

using Float16 = NarrowFloat<uint16_t, 5, true>;
using BFloat16 = NarrowFloat<uint16_t, 8, true>;
using Float8E4M3 = NarrowFloat<uint8_t, 4, false>;
using Float8E5M2 = NarrowFloat<uint8_t, 5, true>;

// Converts between element types. An integer target must be able to hold the value.
template <typename To, typename From>
GEMMD_HOST_DEVICE To ScalarCast(From value) {
  if constexpr (std::is_arithmetic_v<To> && std::is_arithmetic_v<From>) {
    return static_cast<To>(value);
  } else {
    return static_cast<To>(static_cast<float>(value));
  }
}

// Calls `visitor` with `data` as a pointer to the C++ type of `dtype`, which must not be INT4.
template <typename Visitor>
GEMMD_HOST_DEVICE auto VisitElements(DType dtype, void* data, Visitor visitor) {
  switch (dtype) {
    case DType::kFloat64:
      return visitor(static_cast<double*>(data));
    case DType::kFloat32:
      return visitor(static_cast<float*>(data));
    case DType::kFloat16:
      return visitor(static_cast<Float16*>(data));
    case DType::kBFloat16:
      return visitor(static_cast<BFloat16*>(data));
    case DType::kFloat8E4M3:
      return visitor(static_cast<Float8E4M3*>(data));
    case DType::kFloat8E5M2:
      return visitor(static_cast<Float8E5M2*>(data));
    case DType::kInt32:
      return visitor(static_cast<int32_t*>(data));
    default:
      return visitor(static_cast<int8_t*>(data));
  }
}

template <typename T>
GEMMD_HOST_DEVICE T LoadElement(DType dtype, const void* data, int64_t index) {
  return VisitElements(dtype, const_cast<void*>(data),
                       [=](const auto* elements) { return ScalarCast<T>(elements[index]); });
}

template <typename Element, typename T>
GEMMD_HOST_DEVICE void Assign(Element& element, T value) {
  element = ScalarCast<Element>(value);
}

template <typename T>
GEMMD_HOST_DEVICE void StoreElement(DType dtype, void* data, int64_t index, T value) {
  VisitElements(dtype, data, [=](auto* elements) { Assign(elements[index], value); });
}

}  // namespace gemmd
