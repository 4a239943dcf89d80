// For suites that run the real engine on each device.
#pragma once

#include <memory>
#include <optional>

#include "kernels/registry.h"
#include "server/engine/engine.h"
#include "tests/support/testing.h"

namespace gemmd {

class OnEngine : public OnEachDevice {
 protected:
  // Call it from SetUp. It starts nothing if the test is skipped.
  void StartEngine(int64_t queue_bytes, const EngineOptions& options) {
    OnEachDevice::SetUp();
    if (IsSkipped()) return;
    resources_.emplace(OpenDevice(GetParam()).value(), queue_bytes, 64 * kMiB);
    registry_.emplace(Registry::Create(*resources_->device).value());
    engine_ = Engine::Create(*resources_, options).value();
  }

  void TearDown() override {
    engine_.reset();
    EXPECT_TRUE(IsSkipped() || resources_->queue.used_bytes() == 0);
  }

  TensorHandle Store(const Tensor& tensor) {
    Device& device = *resources_->device;
    return std::make_shared<ResidentTensor>(
        Reservation(), DeviceTensor::Upload(device, *device.CreateStream().value(), tensor).value());
  }

  std::optional<Resources> resources_;
  std::optional<Registry> registry_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace gemmd
