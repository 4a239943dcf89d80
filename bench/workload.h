// One shape's operands on the GPU, and the exact answer. Every implementation gets the same numbers.
#pragma once

#include <memory>
#include <vector>

#include "kernels/device/buffer_pool.h"
#include "kernels/device_tensor.h"
#include "kernels/problem.h"

namespace gemmd::bench {

struct ProblemSize {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
};

struct Gpu {
  Device& device;
  Stream& stream;
  BufferPool& pool;
};

// `tensor`'s numbers, rounded to `dtype`.
absl::StatusOr<std::shared_ptr<DeviceTensor>> Rounded(const Gpu& gpu, const DeviceTensor& tensor,
                                                      DType dtype);

// Activations of some float type times an INT4 weight in groups of 128, with a BF16 result. The operands'
// rows repeat with a period that no tile shares, so a small FP64 reference can judge every element.
class Workload {
 public:
  static constexpr int64_t kGroupSize = 128;

  static absl::StatusOr<Workload> Create(const Gpu& gpu, ProblemSize size, DType activations);

  const Gpu& gpu() const { return gpu_; }
  const Product& product() const { return product_; }
  const Tensor& weight_period() const { return weight_period_; }
  const DeviceTensor& activations() const { return activations_; }
  const DeviceTensor& weight() const { return weight_; }
  const DeviceTensor& result() const { return result_; }

  // Fills the result with NaN.
  absl::Status Poison() const;
  // The result's relative error.
  absl::StatusOr<double> Error() const;

 private:
  Workload(const Gpu& gpu, Product product, Tensor weight_period, std::vector<double> exact,
           DeviceTensor activations, DeviceTensor weight, DeviceTensor result);

  Gpu gpu_;
  Product product_;
  Tensor weight_period_;
  std::vector<double> exact_;
  DeviceTensor activations_;
  DeviceTensor weight_;
  DeviceTensor result_;
};

}  // namespace gemmd::bench
