// A tensor on the device, and the handle that keeps it there.
#pragma once

#include <memory>
#include <string>

#include "kernels/device_tensor.h"
#include "server/engine/budget.h"

namespace gemmd {

struct ResidentTensor {
  Reservation reservation;
  DeviceTensor tensor;
  std::string digest;  // Empty for a result that is not kept.
};

// Whoever holds one can use the tensor, even after its name is deleted. It is always complete.
using TensorHandle = std::shared_ptr<const ResidentTensor>;

// The error for a put to a name that holds `held`.
inline absl::Status OtherContent(const ResidentTensor& held) {
  return absl::AlreadyExistsError("the name already holds other content, " + held.tensor.spec().ToString() +
                                  "; delete it or use another name");
}

}  // namespace gemmd
