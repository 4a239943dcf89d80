// A pooled buffer is larger than was asked for, which would hide most overruns from AddressSanitizer. The
// linker puts these functions in front of those that lend one, to poison the excess.
#include <sanitizer/asan_interface.h>

#include "kernels/device/buffer_pool.h"
#include "tests/sanitizers/wrap.h"

namespace gemmd {

GEMMD_WRAP("_ZN5gemmd10BufferPool4TakeEl", Take, absl::StatusOr<Buffer>, BufferPool&, int64_t);
GEMMD_WRAP("_ZN5gemmd9Workspace4TakeEl", Take, absl::StatusOr<std::byte*>, Workspace&, int64_t);

namespace {

void Fence(const std::byte* data, int64_t bytes) {
  __asan_unpoison_memory_region(data, bytes);
  __asan_poison_memory_region(data + bytes, BufferPool::SizeClass(bytes) - bytes);
}

}  // namespace

absl::StatusOr<Buffer> Take(BufferPool& pool, int64_t bytes) {
  absl::StatusOr<Buffer> buffer = RealTake(pool, bytes);
  if (buffer.ok()) Fence(buffer->get(), bytes);
  return buffer;
}

absl::StatusOr<std::byte*> Take(Workspace& space, int64_t bytes) {
  absl::StatusOr<std::byte*> data = RealTake(space, bytes);
  if (data.ok()) Fence(*data, bytes);
  return data;
}

}  // namespace gemmd
