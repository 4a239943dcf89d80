// The implementations that the benchmark times.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bench/timer.h"
#include "bench/workload.h"
#include "kernels/registry.h"

namespace gemmd::bench {

// One line of the results: the fastest of an implementation's variants.
struct Contender {
  std::string implementation;
  Precision precision = Precision::kDefault;
  std::shared_ptr<const void> weights;  // On the GPU, in the form that the variants read.
  int64_t weight_bytes = 0;
  std::vector<Launch> variants;  // One that cannot take the shape returns UNIMPLEMENTED.
  bool writes_result = true;
  bool fits_graph = true;  // It never waits for the GPU.
};

using Contenders = absl::StatusOr<std::vector<Contender>>;

// The workload must outlive its contenders.
// The registry's choice, without launch overlap and with it. With `every_kernel`, also each kernel that fits.
Contenders GemmdContenders(const Workload& workload, const Registry& plain, const Registry& overlapped,
                           bool every_kernel);
// An INT4 weight is first dequantized, and rounded to BF16 or to FP8.
Contenders CublasLtContenders(const Workload& workload);
// CUTLASS's INT4×FP8 collective.
Contenders CutlassContenders(const Workload& workload);
// A kernel that only reads the weight: the time that no product can beat.
Contenders ReadOnlyContenders(const Workload& workload);

// The workload's own weight.
inline Contender OnOwnWeight(const Workload& workload, std::string implementation) {
  return {.implementation = std::move(implementation),
          .weights = {std::shared_ptr<void>(), workload.weight().view().data},
          .weight_bytes = DeviceTensor::BytesFor(workload.weight().spec())};
}

}  // namespace gemmd::bench
