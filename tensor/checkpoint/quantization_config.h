// Interprets the `quantization_config` of a config.json.
#pragma once

#include "tensor/checkpoint/json_file.h"
#include "tensor/checkpoint/scheme.h"

namespace gemmd {

// UNIMPLEMENTED, with its name, for a method, layout or runtime transform that gemmd lacks. Throws as
// ReadingJson allows.
absl::StatusOr<Quantization> ParseQuantizationConfig(const Json& config);

}  // namespace gemmd
