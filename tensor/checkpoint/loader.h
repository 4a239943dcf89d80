// Reads a checkpoint's tensors, several at a time, into wherever they are going.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

#include "tensor/checkpoint/checkpoint.h"

namespace gemmd {

// Each worker holds about 40 MB at most, and one is not enough to fill a GPU's bus or a network.
constexpr int kDefaultLoadWorkers = 8;

struct LoadOptions {
  std::string_view program;                   // Starts each line on standard error.
  std::function<void(std::string_view)> log;  // If set, it takes those lines instead.
  int workers = kDefaultLoadWorkers;
  const std::atomic<bool>& stop;  // Once this is true, the load soon ends as CANCELLED.
};

// Stores `checkpoint.tensors[index]`. It must read from `source`, which counts progress, and which fails once
// the load is being given up. A worker, numbered from 0, makes one call at a time.
using StoreTensor = std::function<absl::Status(int worker, size_t index, const TensorSource& source)>;

// Prints the checkpoint's notes and the progress, and returns a line that sums the load up. It ends at the
// first failure, which it names with the file and the key; undoing what was stored is up to the caller.
absl::StatusOr<std::string> Load(const Checkpoint& checkpoint, const LoadOptions& options,
                                 const StoreTensor& store);

}  // namespace gemmd
