// The weights that a path holds, named and laid out as gemmd stores them. `gemmd --weights` and `gemmctl put`
// both start here; docs/checkpoints.md has the rules.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace gemmd {

struct CheckpointOptions {
  // Names, keys or globs of either. No `patterns` means every tensor. A layer brings its bias along.
  std::vector<std::string> patterns;
  std::vector<std::string> excluded;
  // Whether layers with GPT-2's names are saved as K×N. By default config.json must say.
  std::optional<bool> conv1d;

  // These apply to the unquantized matrices, or to a single tensor of any shape.
  std::optional<DType> store_as;
  std::optional<int64_t> group_size;
  bool transpose = false;

  // These need a single tensor, not counting its bias.
  std::string name;
  std::optional<int64_t> rows;
};

struct CheckpointTensor {
  std::string name;
  std::string origin;  // Its file and key, for messages.
  std::shared_ptr<const TensorSource> source;
  std::optional<DType> store_as;
  std::optional<int64_t> group_size;
};

struct Checkpoint {
  // Checks every file and every chosen layer, but reads no weights yet.
  static absl::StatusOr<Checkpoint> Open(const std::filesystem::path& path,
                                         const CheckpointOptions& options = {});

  std::vector<CheckpointTensor> tensors;  // By name, and never empty.
  std::vector<std::string> notes;         // For the user: the activation scheme, and what was passed over.
};

}  // namespace gemmd
