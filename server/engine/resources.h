// The device, and the pools and budgets through which the server uses it.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/device/buffer_pool.h"
#include "server/engine/activity.h"
#include "server/engine/budget.h"
#include "tensor/portability.h"

namespace gemmd {

// Thread-safe. Must outlive every job, reply and tensor.
struct Resources {
  static constexpr int64_t kQueueRetryMs = 10;
  static constexpr int64_t kStoreRetryMs = 100;

  Resources(std::unique_ptr<Device> owned_device, int64_t queue_bytes, int64_t store_bytes);

  // Device memory that lasts for one request. It is pooled unless it would push much else out of the pool.
  absl::StatusOr<Buffer> AllocateForRequest(int64_t bytes) {
    return bytes <= idle_device_bytes / 4 ? device_pool.Take(bytes)
                                          : device->Allocate(Memory::kDevice, bytes);
  }

  const std::unique_ptr<Device> device;
  const int64_t idle_device_bytes = device->info().is_gpu() ? 2 * kGiB : 256 * kMiB;
  BufferPool device_pool{*device, Memory::kDevice, idle_device_bytes};
  BufferPool pinned_pool{*device, Memory::kPinned, 256 * kMiB};
  Budget queue;  // Inline operands and results.
  Budget store;  // Tensors on the device, named or not.
  // Pinned buffers that small replies are being sent from. One slow reader holds its whole batch's.
  Budget lent{"lent", 16 * kMiB, 0};
  Activity activity{absl::Clock::GetRealClock()};
};

}  // namespace gemmd
