// The kernels that a device can run, and the choice among them.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "kernels/kernel.h"

namespace gemmd {

// Every kernel built for `device`. The last takes any problem. With `overlap`, those that can will start
// before the kernel ahead of them has ended.
absl::StatusOr<std::vector<std::unique_ptr<Kernel>>> KernelsFor(const DeviceInfo& device,
                                                                bool overlap = true);

// Thread-safe.
class Registry {
 public:
  struct Dropped {
    std::string name;
    std::string reason;
  };

  // Checks each kernel against the reference and drops those that fail. Fails if the last one does.
  static absl::StatusOr<Registry> Create(Device& device, std::vector<std::unique_ptr<Kernel>> kernels);
  // The device's own kernels and `more`, but for those whose names start with one of `disabled`.
  static absl::StatusOr<Registry> Create(Device& device, absl::Span<const std::string> disabled = {},
                                         std::vector<std::unique_ptr<Kernel>> more = {});

  // The plan of the kernel named `forced`. If that is empty, the plan with the least predicted time, except
  // that one that merges more rows comes first: sharing a pass over B saves more than any kernel can.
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
