#include "tensor/files/json.h"

#include <algorithm>

namespace gemmd {
namespace {

constexpr int kDeepest = 64;  // Models' configurations reach about six.

bool FitsIn(int levels, const Json& value) {
  if (!value.is_structured()) return true;
  return levels > 0 && std::ranges::all_of(value, [&](const Json& part) { return FitsIn(levels - 1, part); });
}

}  // namespace

Json ParseJson(std::string_view text, bool ignore_comments) {
  // Parsing and destroying a value do not recurse.
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/true, ignore_comments);
  if (!FitsIn(kDeepest, value))
    throw Json::out_of_range::create(408, "it is nested over " + std::to_string(kDeepest) + " deep", nullptr);
  return value;
}

}  // namespace gemmd
