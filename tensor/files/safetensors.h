// Hugging Face's safetensors format.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tensor/files/array_file.h"

namespace gemmd {

// The file's tensors by name. One that gemmd cannot hold, such as int64 position ids, has an error in its
// place and does not spoil the rest. A damaged file is an error as a whole. Errors name the file.
using NamedArrays = std::map<std::string, absl::StatusOr<FileArray>>;
absl::StatusOr<NamedArrays> OpenSafetensors(const std::filesystem::path& path);

}  // namespace gemmd
