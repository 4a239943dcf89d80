// A file's bytes, without reading it into memory.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"

namespace gemmd {

// Copies share one mapping.
struct MappedFile {
  static absl::StatusOr<MappedFile> Open(const std::filesystem::path& path);

  std::shared_ptr<const void> mapping;
  std::string_view bytes;
};

}  // namespace gemmd
