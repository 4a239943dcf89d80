// What the INT4 and dense kernels share on the host: planning and launching by a cost model.
#pragma once

#include "kernels/kernel.h"
#include "kernels/sm90/cost_model.h"
#include "kernels/sm90/launch_context.h"

namespace gemmd::sm90 {

class TiledKernel : public Kernel {
 public:
  absl::StatusOr<Plan> MakePlan(const Problem& problem) const final;
  absl::Status Run(const Problem& problem, const Plan& plan, Stream& stream,
                   Workspace& workspace) const final;

 protected:
  TiledKernel(const DeviceInfo& device, bool overlap) : processors_(device.processors), overlap_(overlap) {}

  int processors() const { return processors_; }

 private:
  // Says why not, if the kernel cannot take these operands.
  virtual absl::Status CheckOperands(const Problem& problem) const = 0;
  virtual CostModel ModelFor(const Problem& problem) const = 0;
  virtual absl::Status Launch(const Problem& problem, const LaunchChoice& choice,
                              const LaunchContext& context) const = 0;

  int processors_;
  bool overlap_;
};

}  // namespace gemmd::sm90
