#include "tensor/files/safetensors.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "tensor/files/json.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

constexpr uint64_t kLongestJson = 100'000'000;  // The format's own limit.

using Range = std::pair<int64_t, int64_t>;
using TypeName = std::pair<std::string_view, DType>;
constexpr std::array<TypeName, 8> kTypeNames = {{{"F64", DType::kFloat64},
                                                 {"F32", DType::kFloat32},
                                                 {"F16", DType::kFloat16},
                                                 {"BF16", DType::kBFloat16},
                                                 {"F8_E4M3", DType::kFloat8E4M3},
                                                 {"F8_E5M2", DType::kFloat8E5M2},
                                                 {"I32", DType::kInt32},
                                                 {"I8", DType::kInt8}}};

absl::StatusOr<FileSpan> FindHeader(const FileSpan& file) {
  uint64_t length = 0;
  constexpr int64_t kPrefix = sizeof(length);
  ABSL_ASSIGN_OR_RETURN(absl::Cord mapped, file.Subspan(0, std::min<int64_t>(file.size(), 64)).Map());
  const std::string_view start = mapped.Flatten();
  if (start.starts_with("version https://git-lfs"))
    return Invalid("it is a Git LFS pointer; fetch the file itself with `git lfs pull`");
  if (start.size() <= kPrefix || start[kPrefix] != '{') return Invalid("it is not a safetensors file");
  std::memcpy(&length, start.data(), kPrefix);
  if (length > kLongestJson) return Invalid("it is not a safetensors file");
  if (std::cmp_greater(length, file.size() - kPrefix)) return Invalid("it is cut short in its header");
  return file.Subspan(kPrefix, static_cast<int64_t>(length));
}

absl::StatusOr<SavedTensor> Describe(const FileSpan& bytes, const std::string& type_name,
                                     const Shape& shape) {
  const auto* type = std::ranges::find(kTypeNames, type_name, &TypeName::first);
  if (type == kTypeNames.end()) {
    return SavedTensor{bytes, type_name, shape,
                       Invalid("its type ", Quoted(type_name), " is not one that gemmd holds")};
  }
  ABSL_ASSIGN_OR_RETURN(FileArray array, FileArray::Create(bytes, {type->second, shape}, {}));
  return SavedTensor{bytes, type_name, shape, std::move(array)};
}

// The format has each byte belong to exactly one tensor. A key that is listed twice leaves a gap.
absl::Status CheckCoverage(std::vector<Range> ranges, int64_t data_bytes) {
  std::ranges::sort(ranges);
  int64_t covered = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != covered)
      return Invalid("its tensors ", begin < covered ? "overlap" : "leave a gap", " at byte ", begin);
    covered = end;
  }
  if (covered == data_bytes) return absl::OkStatus();
  return Invalid("it is too long: ", data_bytes - covered, " bytes follow its last tensor");
}

// Throws Json::exception if the header is malformed.
absl::StatusOr<SavedTensors> Parse(const FileSpan& file) {
  ABSL_ASSIGN_OR_RETURN(const FileSpan header_span, FindHeader(file));
  ABSL_ASSIGN_OR_RETURN(absl::Cord text, header_span.Map());
  const Json header = ParseJson(text.Flatten());
  const int64_t data_offset = header_span.size() + int64_t{sizeof(uint64_t)};
  const FileSpan data = file.Subspan(data_offset, file.size() - data_offset);

  SavedTensors tensors;
  std::vector<Range> ranges;
  for (const auto& [key, entry] : header.items()) {
    if (key == "__metadata__") continue;
    const auto [begin, end] = ranges.emplace_back(entry.at("data_offsets").get<Range>());
    if (begin < 0 || begin > end || end > data.size())
      return Invalid("it is cut short: ", Quoted(key), " ends at byte ", end, " of ", data.size());
    const auto shape = entry.at("shape").get<std::vector<int64_t>>();
    const absl::StatusOr<SavedTensor> tensor =
        Describe(data.Subspan(begin, end - begin), entry.at("dtype"), {shape.begin(), shape.end()});
    ABSL_RETURN_IF_ERROR(WithContext(Quoted(key), tensor.status()));
    tensors.emplace(key, *tensor);
  }
  ABSL_RETURN_IF_ERROR(CheckCoverage(std::move(ranges), data.size()));
  return tensors;
}

absl::StatusOr<SavedTensors> Open(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const FileSpan file, FileSpan::Open(path));
  try {
    return Parse(file);
  } catch (const Json::exception& error) {
    return Invalid("its header is malformed: ", Quoted(error.what()));
  }
}

}  // namespace

absl::StatusOr<SavedTensors> OpenSafetensors(const std::filesystem::path& path) {
  absl::StatusOr<SavedTensors> tensors = Open(path);
  ABSL_RETURN_IF_ERROR(WithContext(Quoted(path.native()), tensors.status()));
  return tensors;
}

}  // namespace gemmd
