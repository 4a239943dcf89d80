// A request, as the engine sees it, and its answer.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <variant>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"
#include "kernels/kernel.h"
#include "server/store/resident_tensor.h"
#include "tensor/timing.h"

namespace gemmd {

// In host memory, or on the device. INT4 is always on the device, since it must be packed.
using Operand = std::variant<Tensor, TensorHandle>;

inline const TensorSpec& SpecOf(const Operand& operand) {
  const auto* host = std::get_if<Tensor>(&operand);
  return host != nullptr ? host->spec() : std::get<TensorHandle>(operand)->tensor.spec();
}

struct Reply {
  Reservation reservation;  // Keep it until the result has been sent.
  Operand result;
  Timing timing;
  std::string_view kernel;
  int batch_size = 0;
};

struct Job {
  Operands<Operand> operands;
  Product product;
  Plan plan;
  bool result_on_device = false;
  int priority = 0;
  absl::Time deadline = absl::InfiniteFuture();
  const std::atomic<bool>* cancelled = nullptr;  // If set, it must last until `done` is called.
  // Called exactly once for a job that was admitted, on whichever thread ran or refused it.
  absl::AnyInvocable<void(absl::StatusOr<Reply>)> done;

  // Set by the engine.
  absl::Time admitted;
  Reservation reservation;
  TensorHandle device_result;
};

}  // namespace gemmd
