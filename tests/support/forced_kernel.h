// Runs one launch as a kernel, whether or not a planner would choose it.
#pragma once

#include <functional>
#include <utility>

#include "kernels/kernel.h"

namespace gemmd {

class ForcedKernel final : public Kernel {
 public:
  using Launch = std::function<absl::Status(const Problem&, Stream&, Workspace&)>;

  explicit ForcedKernel(Launch launch) : launch_(std::move(launch)) {}

  std::string_view name() const override { return "forced"; }
  std::string_view description() const override { return ""; }
  std::vector<Example> Examples() const override { return {}; }
  absl::StatusOr<Plan> MakePlan(const Problem& /*problem*/) const override { return Plan{this}; }
  absl::Status Run(const Problem& problem, const Plan& /*plan*/, Stream& stream,
                   Workspace& workspace) const override {
    return launch_(problem, stream, workspace);
  }

 private:
  Launch launch_;
};

}  // namespace gemmd
