// Checks and plans products, and remembers the outcome: ranking the kernels takes longer than a small one
// runs.
#pragma once

#include <string>
#include <string_view>

#include "absl/container/node_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "kernels/registry.h"
#include "server/engine/job.h"

namespace gemmd {

struct PlannedProduct {
  Product product;
  Plan plan;
};

// Thread-safe. The registry must outlive it.
class Planner {
 public:
  Planner(const Registry& registry, double most_flops) : registry_(registry), most_flops_(most_flops) {}

  double most_flops() const { return most_flops_; }
  // Refuses a job whose steps together take more.
  absl::Status CheckWork(const Job& job) const;

  // `kernel` is empty, or names the one to force.
  absl::StatusOr<PlannedProduct> Plan(const Operands<TensorSpec>& operands, const MatmulOptions& options,
                                      std::string_view kernel) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Key {
    bool operator==(const Key& other) const;

    template <typename H>
    friend H AbslHashValue(H state, const Key& key) {
      const Operands<TensorSpec>& specs = key.operands;
      return H::combine(std::move(state), specs.a.shape, specs.b.shape, specs.a.dtype, specs.b.dtype,
                        key.options.alpha, key.options.beta);
    }

    Operands<TensorSpec> operands;
    MatmulOptions options;
    std::string kernel;
  };

  const Registry& registry_;
  const double most_flops_;
  absl::Mutex mutex_;
  absl::node_hash_map<Key, PlannedProduct> known_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gemmd
