// What a launch's shape depends on, for any kind of weight.
#pragma once

#include <cstdint>

namespace gemmd::sm90 {

// A weight as a kernel walks it: tiles of 64 channels, each in steps along K.
struct WeightSteps {
  int64_t tiles;
  int64_t steps;
  int slot_bytes;  // One step of one tile, in shared memory.
  int boxes;       // Of activations, for one step.
  bool dense =
      false;  // A step reads a little of each of 64 rows, where a packed weight's is all in one place.
};

}  // namespace gemmd::sm90
