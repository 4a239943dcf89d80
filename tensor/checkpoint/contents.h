// Finds the files that a path stands for, and the tensors in them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tensor/files/saved_tensor.h"

namespace gemmd {

struct Contents {
  SavedTensors tensors;                                // A .npy file's key is its name without the extension.
  std::optional<std::filesystem::path> config_folder;  // Where config.json would be. None for one .npy file.
  std::vector<std::string> notes;                      // What was passed over, for the user.
};

// `path` is a .npy or safetensors file, an index of shards, a folder of any of these, or a model's folder in
// a Hugging Face cache. Only headers are read, and the files stay open as long as their tensors.
absl::StatusOr<Contents> ReadContents(const std::filesystem::path& path);

}  // namespace gemmd
