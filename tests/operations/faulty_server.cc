// gemmd with two more kernels, which a request must name: "fault", and "wait", which takes alpha seconds.
#include <algorithm>

#include "absl/time/clock.h"
#include "server/program.h"
#include "tests/operations/faulty_kernels.h"

namespace gemmd {
namespace {

class TestKernel : public Kernel {
 public:
  std::string_view description() const override { return "for tests"; }
  bool only_when_forced() const override { return true; }
  std::vector<Example> Examples() const override { return {}; }
  absl::StatusOr<Plan> MakePlan(const Problem& /*problem*/) const override { return Plan{.kernel = this}; }
};

class FaultKernel final : public TestKernel {
 public:
  std::string_view name() const override { return "fault"; }

  absl::Status Run(const Problem& /*problem*/, const Plan& /*plan*/, Stream& stream,
                   Workspace& /*workspace*/) const override {
    if (stream.ForLaunch() == nullptr)
      return absl::UnavailableError("an illegal memory access, as a GPU reports it");
    LaunchFault(stream.ForLaunch());
    return absl::OkStatus();
  }
};

class WaitKernel final : public TestKernel {
 public:
  std::string_view name() const override { return "wait"; }

  absl::Status Run(const Problem& problem, const Plan& /*plan*/, Stream& stream,
                   Workspace& /*workspace*/) const override {
    const double seconds = std::min(problem.alpha, 20.0);  // So that no GPU is ever held for good.
    stream.ForLaunch() != nullptr ? LaunchSpin(stream.ForLaunch(), seconds)
                                  : absl::SleepFor(absl::Seconds(seconds));
    return stream.Zero(problem.d.data, ByteCount(problem.d.dtype, problem.m() * problem.n()));
  }
};

}  // namespace
}  // namespace gemmd

int main(int argc, char** argv) {
  return gemmd::RunServer(argc, argv, [] {
    std::vector<std::unique_ptr<gemmd::Kernel>> kernels;
    kernels.push_back(std::make_unique<gemmd::FaultKernel>());
    kernels.push_back(std::make_unique<gemmd::WaitKernel>());
    return kernels;
  });
}
