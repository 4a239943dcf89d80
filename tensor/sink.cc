#include "tensor/sink.h"

namespace gemmd {

absl::Status TensorSink::Append(Part part, const absl::Cord& bytes) {
  if (bytes.empty()) return absl::OkStatus();
  const int64_t end = received_[part] + static_cast<int64_t>(bytes.size());
  if (end > spec_.Bytes(part)) return WrongLength(spec_, part, end);
  return Write(part, std::exchange(received_[part], end), bytes);
}

absl::Status TensorSink::CheckComplete() const {
  for (Part part : kAllParts) {
    if (received_[part] != spec_.Bytes(part)) return WrongLength(spec_, part, received_[part]);
  }
  return absl::OkStatus();
}

absl::Status TensorBuilder::Write(Part part, int64_t /*offset*/, const absl::Cord& bytes) {
  parts_[part].Append(bytes);
  return absl::OkStatus();
}

}  // namespace gemmd
