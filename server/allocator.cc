#include "server/allocator.h"

#include <gperftools/malloc_extension_c.h>

#include <algorithm>

#include "tensor/portability.h"

#pragma weak MallocExtension_ReleaseFreeMemory
#pragma weak MallocExtension_SetNumericProperty

namespace gemmd {

void FitAllocatorToCores(int cores) {
  if (MallocExtension_SetNumericProperty != nullptr)
    MallocExtension_SetNumericProperty("tcmalloc.max_total_thread_cache_bytes",
                                       std::min(cores, 16) * 2 * kMiB);
}

void GiveBackFreedMemory() {
  if (MallocExtension_ReleaseFreeMemory != nullptr) MallocExtension_ReleaseFreeMemory();
}

}  // namespace gemmd
