// Sorts saved tensors into the things that can be stored, and chooses among them.
#pragma once

#include <string>
#include <vector>

#include "tensor/checkpoint/quantized_layer.h"

namespace gemmd {

// One saved tensor, or the several that make up a quantized weight. It refers to the SavedTensors.
struct Entry {
  std::string name;  // The key without ".weight", or a quantized weight's prefix.
  std::string key;   // Of `saved`.
  const SavedTensor* saved;
  Module quantized;  // Empty for a tensor that stands alone.
};

// Sorted by name. `quantized_model` is whether the configuration says that some layers are quantized.
std::vector<Entry> Catalog(const SavedTensors& tensors, bool quantized_model);

// As CheckpointOptions describes. A pattern that matches nothing is NOT_FOUND.
absl::StatusOr<std::vector<Entry>> Choose(const std::vector<Entry>& entries,
                                          const std::vector<std::string>& patterns,
                                          const std::vector<std::string>& excluded);

}  // namespace gemmd
