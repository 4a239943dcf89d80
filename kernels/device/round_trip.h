// Copies a product's operands in and its result out, and times both and the kernels between them.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/device/device.h"
#include "tensor/timing.h"

namespace gemmd {

// Between pinned and device memory. Both ends start on a multiple of kAlignment, and have room up to the
// next.
struct Transfer {
  void* to = nullptr;
  const void* from = nullptr;
  int64_t bytes = 0;
};

// Call CopyIn, queue kernels on the stream, then call CopyOut and Wait. After any error, synchronize the
// stream before giving up the buffers. Used by one thread at a time; the stream must outlive it.
class RoundTrip {
 public:
  virtual ~RoundTrip() = default;

  virtual absl::Status CopyIn(const Transfer& transfer) = 0;
  virtual absl::Status CopyOut(const Transfer& transfer) = 0;
  // Gives the three stages that the device measures.
  virtual absl::StatusOr<Timing> Wait() = 0;
};

// Uses the stream's own copies and marks. It suits any size, on any device.
std::unique_ptr<RoundTrip> MakeMarkedRoundTrip(Stream& stream);

// For GPUs only, and up to about a megabyte. Two small kernels copy and read the GPU's clock, and the host
// polls their stamps. The product fetches B while its other operands arrive, so B cannot be among them.
absl::StatusOr<std::unique_ptr<RoundTrip>> MakeStampedRoundTrip(Device& device, Stream& stream);

}  // namespace gemmd
