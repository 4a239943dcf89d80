// Hugging Face's safetensors format.
#pragma once

#include <filesystem>

#include "tensor/files/saved_tensor.h"

namespace gemmd {

// A damaged file is an error as a whole. Errors name the file.
absl::StatusOr<SavedTensors> OpenSafetensors(const std::filesystem::path& path);

}  // namespace gemmd
