// The device, and the pools and budgets through which the server uses it.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "kernels/device/buffer_pool.h"
#include "server/engine/budget.h"
#include "tensor/portability.h"

namespace gemmd {

// Thread-safe. Must outlive every job, reply and tensor.
struct Resources {
  static constexpr int64_t kQueueRetryMs = 10;
  static constexpr int64_t kStoreRetryMs = 100;

  Resources(std::unique_ptr<Device> owned_device, int64_t queue_bytes, int64_t store_bytes)
      : device(std::move(owned_device)),
        queue("queue", queue_bytes, kQueueRetryMs),
        store("store", store_bytes, kStoreRetryMs) {}

  const std::unique_ptr<Device> device;
  BufferPool device_pool{*device, Memory::kDevice, device->info().is_gpu() ? 2 * kGiB : 256 * kMiB};
  BufferPool pinned_pool{*device, Memory::kPinned, 256 * kMiB};
  Budget queue;  // Inline operands and results.
  Budget store;  // Tensors on the device, named or not.
};

}  // namespace gemmd
