// The implementations that the benchmark times.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bench/timer.h"
#include "bench/workload.h"

namespace gemmd::bench {

// One line of the results: the fastest of an implementation's variants.
struct Contender {
  std::string implementation;
  Precision precision = Precision::kDefault;
  std::shared_ptr<const void> weights;  // On the GPU, in the form that the variants read.
  int64_t weight_bytes = 0;
  std::vector<Launch> variants;  // One that cannot take the shape returns UNIMPLEMENTED.
  bool writes_result = true;
};

using Contenders = absl::StatusOr<std::vector<Contender>>;

// The workload must outlive its contenders.
Contenders GemmdContenders(const Workload& workload);
// On the dequantized weight, rounded to BF16 or to FP8.
Contenders CublasLtContenders(const Workload& workload);
// CUTLASS's INT4×FP8 collective.
Contenders CutlassContenders(const Workload& workload);
// A kernel that only reads the weight: the time that no product can beat.
Contenders ReadOnlyContenders(const Workload& workload);

// The workload's own packed weight.
inline Contender OnPackedWeight(const Workload& workload, std::string implementation) {
  return {.implementation = std::move(implementation),
          .weights = {std::shared_ptr<void>(), workload.weight().view().data},
          .weight_bytes = DeviceTensor::BytesFor(workload.weight().spec())};
}

}  // namespace gemmd::bench
