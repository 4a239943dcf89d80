// What every kernel offers: planning, which is pure, and running.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/device/buffer_pool.h"
#include "kernels/device/device.h"
#include "kernels/problem.h"

namespace gemmd {

class Kernel;

// The order in which a kernel adds up K. With the kernel, it fixes a result's bits.
struct SumOrder {
  int ranges = 1;  // Contiguous ranges of K that are summed apart.
  int lanes = 1;   // Interleaved sums within each range.

  bool operator==(const SumOrder&) const = default;
};

// A kernel's answer to one request. Requests with equal plans, B and options may run as one problem of up to
// `merge_rows` rows, and each row then has the bits that it would have had alone.
struct Plan {
  const Kernel* kernel = nullptr;
  SumOrder order;
  int64_t merge_rows = 0;
  // The predicted time, as on an H100. It only serves to rank kernels, and is no part of the plan's identity.
  double nanoseconds = 0;

  bool operator==(const Plan& other) const {
    return kernel == other.kernel && order == other.order && merge_rows == other.merge_rows;
  }
};

// A product by its operands' specs, to be filled with random values.
struct Example {
  Operands<TensorSpec> operands;
  MatmulOptions options;
};

// Thread-safe.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual std::string_view name() const = 0;
  virtual std::string_view description() const = 0;

  // Whether it runs only when a request names it.
  virtual bool only_when_forced() const { return false; }

  // Small products that reach the kernel's main paths. It must get them right at start-up to be used.
  virtual std::vector<Example> Examples() const = 0;

  // Reads no data, so the problem's pointers may be null. An error says why the problem does not fit.
  virtual absl::StatusOr<Plan> MakePlan(const Problem& problem) const = 0;

  // Queues the problem on `stream`. Its result is not empty. It is the planned problem, a slice of that, or
  // several merged.
  virtual absl::Status Run(const Problem& problem, const Plan& plan, Stream& stream,
                           Workspace& workspace) const = 0;
};

}  // namespace gemmd
