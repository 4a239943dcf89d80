#include "client/cpp/origin.h"

#include "absl/status/status_macros.h"

namespace gemmd {

absl::StatusOr<bool> Copies::Add(absl::Time deadline, absl::FunctionRef<absl::Status()> upload) {
  {
    const absl::MutexLock lock(mutex_);
    if (deleted_) return false;
    if (uploading_) {
      if (mutex_.AwaitWithDeadline(absl::Condition(this, &Copies::Idle), deadline)) return false;
      return absl::DeadlineExceededError("the deadline passed during another call's upload");
    }
    uploading_ = true;
  }
  const absl::Status status = upload();
  const absl::MutexLock lock(mutex_);
  uploading_ = false;
  ABSL_RETURN_IF_ERROR(status);
  CountPut();
  searches_left_ = 0;
  return true;
}

int Copies::Delete(absl::Time deadline) {
  const absl::MutexLock lock(mutex_);
  deleted_ = true;
  mutex_.AwaitWithDeadline(absl::Condition(this, &Copies::Idle), deadline);
  return made_;
}

}  // namespace gemmd
