// JSON from a file that nobody vouches for.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace gemmd {

template <typename T, typename = void>
struct ExactConversion : nlohmann::adl_serializer<T> {};

// The library would cast any number to an integer: 3.5 to 3, 2^32 + 4 to 4, and 1e99 to anything at all.
template <std::signed_integral T>
struct ExactConversion<T, void> : nlohmann::adl_serializer<T> {
  template <typename Value>
  static void from_json(const Value& value, T& integer) {
    const auto number = value.template get<double>();
    // A double is exact up to 2^53, which is more than any size or offset.
    const int bits = std::min(std::numeric_limits<T>::digits, std::numeric_limits<double>::digits);
    if (number != std::trunc(number) || std::abs(number) >= std::ldexp(1.0, bits)) {
      throw Value::out_of_range::create(406, value.dump() + " is not an integer in range", &value);
    }
    integer = static_cast<T>(number);
  }
};

using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, int64_t, uint64_t, double,
                                  std::allocator, ExactConversion>;

// Throws Json::exception if `text` is malformed, or so deeply nested that copying it could exhaust the stack.
Json ParseJson(std::string_view text, bool ignore_comments = false);

}  // namespace gemmd
