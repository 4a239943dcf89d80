// The tensors that one client has put, by name.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "client/cpp/origin.h"

namespace gemmd {

// Thread-safe.
class OwnTensors {
 public:
  // A name for a tensor that is to be deleted with the client, unless it is forgotten first.
  std::string NewTemporaryName();
  std::vector<std::string> TemporaryNames() const;

  // Records a put, and gives `tensor` an origin if there is a `source`. With `lasting`, that outlives the
  // handles.
  void Add(StoredTensor& tensor, const v1::PutTensorRequest& request,
           std::shared_ptr<const TensorSource> source, bool lasting);

  // Only if it can be uploaded again.
  std::optional<StoredTensor> Find(std::string_view name) const;

  // Null if no put of this name succeeded, with this digest if one is given.
  std::shared_ptr<Copies> Forget(std::string_view name, std::string_view digest = {});

 private:
  struct Entry {
    bool temporary = false;
    std::shared_ptr<Copies> copies;
    std::weak_ptr<Origin> origin;
    std::shared_ptr<Origin> lasting;
  };

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace gemmd
