// What the configuration files beside a model's weights say about reading them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tensor/checkpoint/scheme.h"

namespace gemmd {

// A default one stands for weights that came with no configuration.
struct ModelConfig {
  // Reads config.json, and the files of their own that AutoGPTQ and AutoAWQ have written. Any may be absent.
  static absl::StatusOr<ModelConfig> Read(const std::filesystem::path& folder);

  // Whether the layer is a Conv1D, which saves its weight as K×N. Other models use the same names for Linear
  // layers, so this fails unless the configuration or `told` settles it.
  absl::StatusOr<bool> IsConv1D(std::string_view layer, std::optional<bool> told) const;

  std::optional<Quantization> quantization;
  int64_t vocabulary_size = 0;
  // Whether the model under each prefix of names uses Conv1D. Absent where that is unknown.
  std::map<std::string, bool> uses_conv1d;
};

}  // namespace gemmd
