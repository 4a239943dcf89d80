// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <filesystem>

#include "tensor/files/array_file.h"

namespace gemmd {

// Errors name the file.
absl::StatusOr<FileArray> OpenNpy(const std::filesystem::path& path);

// Whether NumPy itself has this type.
bool NpyHolds(const TensorSpec& spec);

// Replaces the file only once the new one is complete.
absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace gemmd
