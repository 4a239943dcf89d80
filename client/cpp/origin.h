// What a client knows about a tensor that it put, so that it can put it on more replicas, and delete them
// all.
#pragma once

#include <atomic>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "client/cpp/client.h"

namespace gemmd {

// One tensor's copies on the replicas. Thread-safe.
class Copies {
 public:
  // Starts with the one that was just put.
  explicit Copies(StoredTensor tensor) : tensor_(std::move(tensor)) {}

  // It has no origin.
  const StoredTensor& tensor() const { return tensor_; }
  bool deleted() const { return deleted_; }

  // A balancer decides where each call goes, so the replica that lacked the tensor cannot be called again.
  // Instead, the next products search for it: each goes on a stream, which can carry a put if one is needed.
  void BeginSearch() { searches_left_ = kSearchLength; }
  bool searching() const { return searches_left_ > 0; }
  void CountSearch() { --searches_left_; }

  void CountPut() { ++made_; }
  // Runs `upload`, and ends the search if that succeeds. Each upload takes the tensor's room on a replica, so
  // if one is already running, this only waits for it, and returns false.
  absl::StatusOr<bool> Add(absl::Time deadline, absl::FunctionRef<absl::Status()> upload);

  // Allows no more uploads, waits for one that is running, and returns how many copies there may be.
  int Delete(absl::Time deadline);

 private:
  static constexpr int kSearchLength = 64;

  bool Idle() const ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !uploading_; }

  const StoredTensor tensor_;
  std::atomic<int> made_ = 1;
  std::atomic<int> searches_left_ = 0;
  std::atomic<bool> deleted_ = false;
  absl::Mutex mutex_;
  bool uploading_ ABSL_GUARDED_BY(mutex_) = false;
};

// How to put a tensor again. It lasts as long as the tensor's handles.
struct Origin {
  const std::shared_ptr<const TensorSource> source;
  const v1::PutTensorRequest request;  // Without the tensor.
  const std::shared_ptr<Copies> copies;
  std::atomic<bool> changed = false;  // The source no longer gives the tensor's digest.
};

inline bool CanUploadAgain(const StoredTensor& tensor) {
  return tensor.origin != nullptr && !tensor.origin->copies->deleted();
}

}  // namespace gemmd
