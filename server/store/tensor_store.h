// Names for tensors on the device.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock_interface.h"
#include "absl/types/span.h"
#include "server/store/resident_tensor.h"

namespace gemmd {

// Even an empty tensor costs its name and its bookkeeping, which bounds how many there can be.
constexpr int64_t kLeastStoredBytes = 1024;

absl::Status CheckTensorName(std::string_view name);

// A lifetime as the API gives it, where 0 is for ever.
inline absl::Duration IdleLifetime(uint32_t seconds) {
  return seconds > 0 ? absl::Seconds(seconds) : absl::InfiniteDuration();
}

// Thread-safe. Wherever a digest is taken, an empty one matches any.
class TensorStore {
 public:
  explicit TensorStore(absl::Clock& clock) : clock_(clock) {}

  // Returns what the name then holds: `tensor`, or an earlier one with the same digest, which keeps the
  // longer of the two lifetimes.
  absl::StatusOr<TensorHandle> Put(std::string_view name, const TensorHandle& tensor,
                                   absl::Duration idle_lifetime = absl::InfiniteDuration());

  struct Addition {
    std::string_view name;
    TensorHandle tensor;
    absl::Duration idle_lifetime;
  };

  // Puts all of them or, setting `refused` to the index at fault, none. The names must differ. Each `tensor`
  // is exchanged for what its name then holds.
  absl::Status PutAll(absl::Span<Addition> additions, size_t& refused);

  // Counts as a use.
  absl::StatusOr<TensorHandle> Get(std::string_view name, std::string_view digest = {});

  absl::Status Delete(std::string_view name, std::string_view digest = {});

  // Up to `limit` of the names that start with `prefix` and sort after `after`.
  std::vector<std::pair<std::string, TensorHandle>> List(std::string_view prefix, std::string_view after,
                                                         size_t limit) const;

  int64_t size() const;

  // Deletes the tensors that have gone unused for their idle lifetime.
  void Expire();

 private:
  struct Entry {
    TensorHandle tensor;
    absl::Duration idle_lifetime;
    int64_t last_used_ns;  // Readers share the lock, so they write it atomically.
  };
  using Entries = absl::btree_map<std::string, Entry>;

  absl::StatusOr<Entries::iterator> Find(std::string_view name, std::string_view digest)
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);

  absl::Clock& clock_;
  mutable absl::Mutex mutex_;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gemmd
