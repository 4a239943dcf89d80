#include "server/store/upload.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/store/tensor_store.h"
#include "tensor/text.h"

namespace gemmd {

Upload::Upload(Resources& resources, TensorSpec spec, TensorSpec stored)
    : TensorSink(std::move(spec)), resources_(resources), stored_(std::move(stored)) {}

absl::StatusOr<std::unique_ptr<Upload>> Upload::Begin(Resources& resources, TensorSpec spec,
                                                      const StorageOptions& options) {
  ABSL_ASSIGN_OR_RETURN(TensorSpec stored, StoredSpec(spec, options));
  std::unique_ptr<Upload> upload(new Upload(resources, std::move(spec), std::move(stored)));
  ABSL_RETURN_IF_ERROR(upload->Claim(/*pooled=*/false));
  return upload;
}

absl::StatusOr<std::unique_ptr<Upload>> Upload::BeginOperand(Resources& resources, const TensorSpec& spec) {
  std::unique_ptr<Upload> upload(new Upload(resources, spec, spec));
  ABSL_RETURN_IF_ERROR(upload->Claim(/*pooled=*/true));
  return upload;
}

absl::Status Upload::Claim(bool pooled) {
  Budget& store = resources_.store;
  Device& device = *resources_.device;
  const int64_t bytes = PartLayout(spec()).bytes;
  ABSL_ASSIGN_OR_RETURN(lasting_,
                        store.Reserve(std::max(DeviceTensor::BytesFor(stored_), kLeastStoredBytes)));
  ABSL_ASSIGN_OR_RETURN(passing_, store.Reserve(DeviceTensor::PassingBytesFor(spec(), stored_)));
  ABSL_ASSIGN_OR_RETURN(
      canonical_, pooled ? resources_.AllocateForRequest(bytes) : device.Allocate(Memory::kDevice, bytes));
  ABSL_ASSIGN_OR_RETURN(stream_, device.CreateStream());
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Upload>> Upload::Compare(Resources& resources, TensorSpec spec,
                                                        const StorageOptions& options, TensorHandle held) {
  ABSL_ASSIGN_OR_RETURN(TensorSpec stored, StoredSpec(spec, options));
  if (stored != held->tensor.spec()) return OtherContent(*held);
  std::unique_ptr<Upload> upload(new Upload(resources, std::move(spec), std::move(stored)));
  upload->held_ = std::move(held);
  return upload;
}

absl::Status Upload::Write(Part part, int64_t offset, const absl::Cord& bytes) {
  digest_.Add(part, bytes);
  if (held_ != nullptr) return absl::OkStatus();
  const auto size = static_cast<int64_t>(bytes.size());
  ABSL_ASSIGN_OR_RETURN(const Buffer pinned, resources_.pinned_pool.Take(size));
  CopyBytes(bytes, pinned.get());
  if (part == Part::kZeroPoints) {
    if (const int zero = std::to_integer<int>(*std::max_element(pinned.get(), pinned.get() + size));
        zero > 15) {
      return Invalid("zero_points holds ", zero, ", but a zero point is from 0 to 15");
    }
  }
  ABSL_RETURN_IF_ERROR(
      stream_->Copy(canonical_.get() + PartLayout(spec()).offsets[part] + offset, pinned.get(), size));
  return stream_->Synchronize();
}

absl::StatusOr<TensorHandle> Upload::Finish() {
  ABSL_RETURN_IF_ERROR(CheckComplete());
  if (held_ != nullptr) {
    if (held_->digest != digest_.Finish(spec(), stored_)) return OtherContent(*held_);
    return held_;
  }
  ABSL_ASSIGN_OR_RETURN(DeviceTensor tensor, DeviceTensor::Adopt(*resources_.device, *stream_, spec(),
                                                                 std::move(canonical_), stored_));
  passing_ = {};
  return std::make_shared<const ResidentTensor>(std::move(lasting_), std::move(tensor),
                                                digest_.Finish(spec(), stored_));
}

}  // namespace gemmd
