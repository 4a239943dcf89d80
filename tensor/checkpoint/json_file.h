// The JSON files beside a model's weights.
#pragma once

#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "tensor/files/json.h"
#include "tensor/text.h"

namespace gemmd {

// The object in a file that Python wrote or a person edited. Members that are null are left out, as they mean
// the same as absent ones. Errors name the file.
absl::StatusOr<Json> ReadJsonObject(const std::filesystem::path& path);

// Runs `read`, which returns a StatusOr and may throw on a member that is missing or of another type. Errors
// name `file`.
template <typename Read>
auto ReadingJson(const std::filesystem::path& file, Read read) -> decltype(read()) {
  try {
    auto result = read();
    ABSL_RETURN_IF_ERROR(WithContext(Quoted(file.native()), result.status()));
    return result;
  } catch (const Json::exception& error) {
    return Invalid(Quoted(file.native()), ": it is malformed: ", Quoted(error.what()));
  }
}

}  // namespace gemmd
