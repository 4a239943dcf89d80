#include "client/cpp/own_tensors.h"

#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"

namespace gemmd {

std::string OwnTensors::NewTemporaryName() {
  absl::BitGen random;
  std::string name = absl::StrFormat("unnamed/%016x%016x", random(), random());
  const absl::MutexLock lock(mutex_);
  entries_[name].temporary = true;
  return name;
}

std::vector<std::string> OwnTensors::TemporaryNames() const {
  std::vector<std::string> names;
  const absl::MutexLock lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    if (entry.temporary) names.push_back(name);
  }
  return names;
}

void OwnTensors::Add(StoredTensor& tensor, const v1::PutTensorRequest& request,
                     std::shared_ptr<const TensorSource> source, bool lasting) {
  const absl::MutexLock lock(mutex_);
  Entry& entry = entries_[tensor.name];
  if (entry.copies != nullptr && !entry.copies->deleted() && entry.copies->tensor().digest == tensor.digest) {
    entry.copies->CountPut();
  } else {
    if (entry.copies != nullptr) entry.copies->Delete(absl::InfinitePast());  // This one replaces it.
    entry = {.temporary = entry.temporary, .copies = std::make_shared<Copies>(tensor)};
  }
  if (source == nullptr) return;
  entry.origin = tensor.origin = std::make_shared<Origin>(std::move(source), request, entry.copies);
  if (lasting) entry.lasting = tensor.origin;
}

std::optional<StoredTensor> OwnTensors::Find(std::string_view name) const {
  const absl::MutexLock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.copies == nullptr) return std::nullopt;
  StoredTensor tensor = found->second.copies->tensor();
  tensor.origin = found->second.origin.lock();
  return CanUploadAgain(tensor) ? std::optional(std::move(tensor)) : std::nullopt;
}

std::shared_ptr<Copies> OwnTensors::Forget(std::string_view name, std::string_view digest) {
  const absl::MutexLock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end()) return nullptr;
  std::shared_ptr<Copies> copies = found->second.copies;
  if (copies != nullptr && !digest.empty() && copies->tensor().digest != digest) return nullptr;
  entries_.erase(found);
  return copies;
}

}  // namespace gemmd
