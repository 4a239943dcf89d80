// Brings a device's tensor back to the host.
#pragma once

#include <optional>

#include "kernels/device/buffer_pool.h"
#include "kernels/device_tensor.h"

namespace gemmd {

// Everything that it is given must outlive it. Used by one thread at a time.
class DeviceTensorReader final : public TensorSource {
 public:
  // Yields the tensor as it is or, given a wide float type `as`, the numbers that it stands for. Given a
  // `pinned` pool, it reads into that pool's buffers, and the pool must outlive what was read.
  DeviceTensorReader(const DeviceTensor& tensor, Stream& stream, BufferPool& scratch,
                     std::optional<DType> as = {}, BufferPool* pinned = nullptr);

  const TensorSpec& spec() const override { return spec_; }
  absl::StatusOr<absl::Cord> Read(Part part, int64_t offset, int64_t bytes) const override;

 private:
  absl::Status QueueRead(Part part, int64_t offset, int64_t bytes, Workspace& workspace, void* to) const;
  absl::Status ConvertRange(int64_t first, int64_t count, std::byte* to) const;

  const DeviceTensor& tensor_;
  Stream& stream_;
  BufferPool& scratch_;
  BufferPool* pinned_;
  TensorSpec spec_;
};

}  // namespace gemmd
