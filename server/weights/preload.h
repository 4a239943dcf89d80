// Fills the store from a checkpoint, for --weights.
#pragma once

#include <atomic>

#include "server/engine/resources.h"
#include "server/store/tensor_store.h"
#include "tensor/checkpoint/checkpoint.h"

namespace gemmd {

// Ends soon, as CANCELLED, once `stop` is true. After a failure the store is incomplete and must not be
// served.
absl::Status Preload(const Checkpoint& checkpoint, Resources& resources, TensorStore& store,
                     const std::atomic<bool>& stop);

}  // namespace gemmd
