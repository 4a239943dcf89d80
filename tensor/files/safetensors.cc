#include "tensor/files/safetensors.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <vector>

#include "absl/status/status_macros.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

constexpr uint64_t kLongestHeader = 100'000'000;  // The format's own limit.

using TypeName = std::pair<std::string_view, DType>;
constexpr std::array<TypeName, 8> kTypes = {{{"F64", DType::kFloat64},
                                             {"F32", DType::kFloat32},
                                             {"F16", DType::kFloat16},
                                             {"BF16", DType::kBFloat16},
                                             {"F8_E4M3", DType::kFloat8E4M3},
                                             {"F8_E5M2", DType::kFloat8E5M2},
                                             {"I32", DType::kInt32},
                                             {"I8", DType::kInt8}}};

// Throws nlohmann::json::exception if the header is malformed.
absl::StatusOr<NamedArrays> Parse(const MappedFile& file) {
  uint64_t length = 0;
  if (file.bytes.size() <= sizeof(length) || file.bytes[sizeof(length)] != '{')
    return Invalid("it is not a safetensors file");
  std::memcpy(&length, file.bytes.data(), sizeof(length));
  if (length > kLongestHeader) return Invalid("it is not a safetensors file");
  if (length > file.bytes.size() - sizeof(length)) return Invalid("it is cut short in its header");
  const auto header = nlohmann::json::parse(file.bytes.substr(sizeof(length), length));
  const std::string_view data = file.bytes.substr(sizeof(length) + length);

  NamedArrays arrays;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const auto [begin, end] = entry.at("data_offsets").get<std::pair<uint64_t, uint64_t>>();
    if (begin > end || end > data.size()) {
      return Invalid("it is cut short: ", Quoted(name), " ends at byte ", end, " of ", data.size());
    }
    const auto type_name = entry.at("dtype").get<std::string>();
    const auto* type = std::ranges::find(kTypes, type_name, &TypeName::first);
    if (type == kTypes.end()) {
      arrays.emplace(name, Invalid("its type ", Quoted(type_name), " is not one that gemmd holds"));
      continue;
    }
    const auto shape = entry.at("shape").get<std::vector<int64_t>>();
    const absl::StatusOr<FileArray> array = FileArray::Create(
        {file.mapping, data.substr(begin, end - begin)}, {type->second, {shape.begin(), shape.end()}}, {});
    ABSL_RETURN_IF_ERROR(WithContext(Quoted(name), array.status()));
    arrays.emplace(name, array);
  }
  return arrays;
}

absl::StatusOr<NamedArrays> Open(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  try {
    return Parse(file);
  } catch (const nlohmann::json::exception& error) {
    return Invalid("its header is malformed: ", Quoted(error.what()));
  }
}

}  // namespace

absl::StatusOr<NamedArrays> OpenSafetensors(const std::filesystem::path& path) {
  absl::StatusOr<NamedArrays> arrays = Open(path);
  ABSL_RETURN_IF_ERROR(WithContext(Quoted(path.native()), arrays.status()));
  return arrays;
}

}  // namespace gemmd
