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
  std::string digest;  // Empty for a result.
};

// Whoever holds one can use the tensor, even after its name is deleted. It is always complete.
using TensorHandle = std::shared_ptr<const ResidentTensor>;

}  // namespace gemmd
