#include "tensor/dtype.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensor/text.h"

namespace gemmd {

std::string_view Name(DType dtype) {
  constexpr std::array<std::string_view, kAllDTypes.size()> kNames = {
      "float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int32", "int8", "int4"};
  return kNames[static_cast<size_t>(dtype)];
}

absl::StatusOr<DType> ParseDType(std::string_view name) {
  for (DType dtype : kAllDTypes) {
    if (Name(dtype) == name) return dtype;
  }
  return Invalid("unknown type ", Quoted(name), "; the types are ", absl::StrJoin(kAllDTypes, ", "));
}

}  // namespace gemmd
