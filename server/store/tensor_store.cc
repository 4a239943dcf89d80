// Freeing GPU memory waits for the GPU, so handles are always dropped after the lock is released.
#include "server/store/tensor_store.h"

#include <algorithm>
#include <atomic>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "server/limits.h"
#include "tensor/text.h"

namespace gemmd {

absl::Status CheckTensorName(std::string_view name) {
  if (name.empty() || name.size() > kLongestName)
    return Invalid("a name must have 1 to ", kLongestName, " bytes, not ", name.size());
  if (std::ranges::any_of(name, absl::ascii_iscntrl))
    return Invalid("the name ", Quoted(name), " has a control character");
  return absl::OkStatus();
}

absl::StatusOr<TensorHandle> TensorStore::Put(std::string_view name, const TensorHandle& tensor,
                                              absl::Duration idle_lifetime) {
  Addition addition{name, tensor, idle_lifetime};
  size_t refused = 0;
  ABSL_RETURN_IF_ERROR(PutAll({&addition, 1}, refused));
  return addition.tensor;
}

absl::Status TensorStore::PutAll(absl::Span<Addition> additions, size_t& refused) {
  std::vector<TensorHandle> given;
  const absl::MutexLock lock(mutex_);
  for (size_t i = 0; i < additions.size(); ++i) {
    refused = i;
    ABSL_RETURN_IF_ERROR(CheckTensorName(additions[i].name));
    const auto held = entries_.find(additions[i].name);
    if (held != entries_.end() && held->second.tensor->digest != additions[i].tensor->digest)
      return OtherContent(*held->second.tensor);
  }
  for (auto& [name, tensor, idle_lifetime] : additions) {
    Entry& entry = entries_.try_emplace(name, Entry{tensor, idle_lifetime}).first->second;
    entry.idle_lifetime = std::max(entry.idle_lifetime, idle_lifetime);
    entry.last_used_ns = absl::ToUnixNanos(clock_.TimeNow());
    given.push_back(std::exchange(tensor, entry.tensor));
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorHandle> TensorStore::Get(std::string_view name, std::string_view digest) {
  const absl::ReaderMutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const auto found, Find(name, digest));
  std::atomic_ref(found->second.last_used_ns)
      .store(absl::ToUnixNanos(clock_.TimeNow()), std::memory_order_relaxed);
  return found->second.tensor;
}

absl::Status TensorStore::Delete(std::string_view name, std::string_view digest) {
  TensorHandle deleted;
  const absl::MutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const auto found, Find(name, digest));
  deleted = std::move(found->second.tensor);
  entries_.erase(found);
  return absl::OkStatus();
}

std::vector<std::pair<std::string, TensorHandle>> TensorStore::List(std::string_view prefix,
                                                                    std::string_view after,
                                                                    size_t limit) const {
  std::vector<std::pair<std::string, TensorHandle>> page;
  const absl::MutexLock lock(mutex_);
  for (auto entry = after < prefix ? entries_.lower_bound(prefix) : entries_.upper_bound(after);
       entry != entries_.end() && entry->first.starts_with(prefix) && page.size() < limit; ++entry) {
    page.emplace_back(entry->first, entry->second.tensor);
  }
  return page;
}

int64_t TensorStore::size() const {
  const absl::ReaderMutexLock lock(mutex_);
  return std::ssize(entries_);
}

void TensorStore::Expire() {
  std::vector<TensorHandle> expired;
  const absl::MutexLock lock(mutex_);
  const absl::Time now = clock_.TimeNow();
  absl::erase_if(entries_, [&](const auto& named) {
    const Entry& entry = named.second;
    if (now - absl::FromUnixNanos(entry.last_used_ns) < entry.idle_lifetime) return false;
    expired.push_back(entry.tensor);
    return true;
  });
}

absl::StatusOr<TensorStore::Entries::iterator> TensorStore::Find(std::string_view name,
                                                                 std::string_view digest) {
  const auto found = entries_.find(name);
  if (found == entries_.end())
    return absl::NotFoundError(absl::StrCat("no tensor is stored as ", Quoted(name)));
  if (const std::string& held = found->second.tensor->digest; !digest.empty() && digest != held) {
    return absl::FailedPreconditionError(
        absl::StrCat(Quoted(name), " has the digest ", held, ", not ", Quoted(digest)));
  }
  return found;
}

}  // namespace gemmd
