// The elementwise product that gates one result by another.
#pragma once

#include "kernels/device/device.h"
#include "tensor/view.h"

namespace gemmd {

// Queues `values` *= `factors`, for unscaled row-major matrices of the same size.
absl::Status MultiplyElements(Stream& stream, const TensorView& values, const TensorView& factors);

}  // namespace gemmd
