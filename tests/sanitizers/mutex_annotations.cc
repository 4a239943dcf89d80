// The packaged Abseil is not instrumented, so ThreadSanitizer cannot see its locks. The linker puts these
// functions in front of Abseil's, to say what each does. One that is missing here shows as a false race.
#include <sanitizer/tsan_interface.h>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "tests/sanitizers/wrap.h"

namespace gemmd {

using absl::synchronization_internal::KernelTimeout;

// clang-format off
GEMMD_WRAP("_ZN4absl12lts_202605265Mutex4lockEv", Lock, void, absl::Mutex*);
GEMMD_WRAP("_ZN4absl12lts_202605265Mutex6unlockEv", Unlock, void, absl::Mutex*);
GEMMD_WRAP("_ZN4absl12lts_202605265Mutex11lock_sharedEv", LockShared, void, absl::Mutex*);
GEMMD_WRAP("_ZN4absl12lts_202605265Mutex13unlock_sharedEv", UnlockShared, void, absl::Mutex*);
GEMMD_WRAP("_ZN4absl12lts_202605267CondVar10WaitCommonEPNS0_5MutexENS0_24synchronization_internal13KernelTimeoutE",
           Wait, bool, absl::CondVar*, absl::Mutex*, KernelTimeout);
GEMMD_WRAP("_ZN4absl12lts_202605265Mutex11AwaitCommonERKNS0_9ConditionENS0_24synchronization_internal13KernelTimeoutE",
           Await, bool, absl::Mutex*, const absl::Condition&, KernelTimeout);
// clang-format on

namespace {

void Acquire(absl::Mutex* mutex, unsigned flags, absl::FunctionRef<void(absl::Mutex*)> lock) {
  __tsan_mutex_pre_lock(mutex, flags);
  lock(mutex);
  __tsan_mutex_post_lock(mutex, flags, /*recursion=*/0);
}

void Release(absl::Mutex* mutex, unsigned flags, absl::FunctionRef<void(absl::Mutex*)> unlock) {
  __tsan_mutex_pre_unlock(mutex, flags);
  unlock(mutex);
  __tsan_mutex_post_unlock(mutex, flags);
}

// For a `wait` that unlocks and locks within the library. Accesses between pre_lock and post_lock go
// unchecked, which covers the conditions that it evaluates under the lock.
bool WhileUnlocked(absl::Mutex* mutex, absl::FunctionRef<bool()> wait) {
  bool result = false;
  Release(mutex, 0, [](absl::Mutex*) {});
  Acquire(mutex, 0, [&](absl::Mutex*) { result = wait(); });
  return result;
}

}  // namespace

void Lock(absl::Mutex* mutex) { Acquire(mutex, 0, RealLock); }
void Unlock(absl::Mutex* mutex) { Release(mutex, 0, RealUnlock); }
void LockShared(absl::Mutex* mutex) { Acquire(mutex, __tsan_mutex_read_lock, RealLockShared); }
void UnlockShared(absl::Mutex* mutex) { Release(mutex, __tsan_mutex_read_lock, RealUnlockShared); }

bool Wait(absl::CondVar* condition, absl::Mutex* mutex, KernelTimeout timeout) {
  return WhileUnlocked(mutex, [&] { return RealWait(condition, mutex, timeout); });
}

bool Await(absl::Mutex* mutex, const absl::Condition& condition, KernelTimeout timeout) {
  return WhileUnlocked(mutex, [&] { return RealAwait(mutex, condition, timeout); });
}

}  // namespace gemmd
