// Fills the store from a checkpoint, for --weights.
#pragma once

#include "server/engine/resources.h"
#include "server/store/tensor_store.h"
#include "tensor/checkpoint/loader.h"

namespace gemmd {

// After a failure the store is incomplete and must not be served.
absl::Status Preload(const Checkpoint& checkpoint, const LoadOptions& options, Resources& resources,
                     TensorStore& store);

}  // namespace gemmd
