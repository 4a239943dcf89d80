// The kernels that a device can run, and the choice among them.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/kernel.h"

namespace gemmd {

// Every kernel built for `device`, most specialized first. The last takes any problem.
absl::StatusOr<std::vector<std::unique_ptr<Kernel>>> KernelsFor(const DeviceInfo& device);

// Thread-safe.
class Registry {
 public:
  struct Dropped {
    std::string name;
    std::string reason;
  };

  // Checks each kernel against the reference and drops those that fail. Fails if the last one does.
  static absl::StatusOr<Registry> Create(Device& device, std::vector<std::unique_ptr<Kernel>> kernels);
  static absl::StatusOr<Registry> Create(Device& device);

  // The plan of the first kernel that accepts `problem`, or of the one named `forced` if that is not empty.
  absl::StatusOr<Plan> Choose(const Problem& problem, std::string_view forced = {}) const;

  const std::vector<std::unique_ptr<Kernel>>& kernels() const { return kernels_; }
  const std::vector<Dropped>& dropped() const { return dropped_; }

 private:
  Registry() = default;

  absl::StatusOr<const Kernel*> Find(std::string_view name) const;

  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::vector<Dropped> dropped_;
};

}  // namespace gemmd
