// A tensor as a file describes it, whether or not gemmd has its type.
#pragma once

#include <map>
#include <string>

#include "tensor/files/array_file.h"

namespace gemmd {

struct SavedTensor {
  FileSpan bytes;
  std::string type;  // In the format's own words.
  Shape shape;
  absl::StatusOr<FileArray> array;  // An error if gemmd lacks the type, as for int64 position ids.
};

// By key.
using SavedTensors = std::map<std::string, SavedTensor, std::less<>>;

}  // namespace gemmd
