// Names for tensors on the device.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock_interface.h"
#include "server/store/resident_tensor.h"

namespace gemmd {

absl::Status CheckTensorName(std::string_view name);

// Thread-safe. Wherever a digest is taken, an empty one matches any.
class TensorStore {
 public:
  explicit TensorStore(absl::Clock& clock) : clock_(clock) {}

  // Returns what the name then holds: `tensor`, or an earlier one with the same digest, which keeps the
  // longer of the two lifetimes.
  absl::StatusOr<TensorHandle> Put(std::string_view name, const TensorHandle& tensor,
                                   absl::Duration idle_lifetime = absl::InfiniteDuration());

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
