#include "tensor/checkpoint/json_file.h"

#include <re2/re2.h>

#include <string>

#include "tensor/files/file_span.h"

namespace gemmd {

absl::StatusOr<Json> ReadJsonObject(const std::filesystem::path& path) {
  return ReadingJson(path, [&]() -> absl::StatusOr<Json> {
    ABSL_ASSIGN_OR_RETURN(const FileSpan file, FileSpan::Open(path));
    ABSL_ASSIGN_OR_RETURN(const absl::Cord bytes, file.Map());
    std::string text(bytes);
    // Python writes these, although JSON has no such numbers. No setting that matters here can be one.
    RE2::GlobalReplace(&text, R"(([:,\[]\s*)(?:-?Infinity|NaN)\b)", R"(\1null)");
    const Json parsed = ParseJson(text, /*ignore_comments=*/true);
    if (!parsed.is_object()) return Invalid("it is not a JSON object");
    Json object = Json::object();
    object.merge_patch(parsed);
    return object;
  });
}

}  // namespace gemmd
