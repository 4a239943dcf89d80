#include "server/weights/preload.h"

#include <algorithm>
#include <memory>
#include <string>

#include "absl/status/status_macros.h"
#include "server/store/upload.h"
#include "server/telemetry/log.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

// A piece is still in the processor's cache when it is hashed and then copied.
constexpr int64_t kPieceBytes = kMiB;

StorageOptions StorageOf(const CheckpointTensor& tensor) {
  StorageOptions options{.dtype = tensor.store_as};
  options.group_size = tensor.group_size.value_or(options.group_size);
  return options;
}

absl::StatusOr<int64_t> StoredBytes(const CheckpointTensor& tensor) {
  ABSL_RETURN_IF_ERROR(CheckTensorName(tensor.name));
  ABSL_ASSIGN_OR_RETURN(const TensorSpec stored, StoredSpec(tensor.source->spec(), StorageOf(tensor)));
  return DeviceTensor::BytesFor(stored);
}

// Finds what is bound to fail before the time is spent on loading.
absl::Status CheckFit(const Checkpoint& checkpoint, const Budget& budget) {
  int64_t total = 0;
  for (const CheckpointTensor& tensor : checkpoint.tensors) {
    const absl::StatusOr<int64_t> bytes = StoredBytes(tensor);
    ABSL_RETURN_IF_ERROR(WithContext(tensor.origin, bytes.status()));
    total += *bytes;
  }
  if (total <= budget.limit_bytes()) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the weights need ", HumanBytes(total), ", but the store holds ", HumanBytes(budget.limit_bytes()),
      " (--store-bytes); choose fewer with --tensor, or quantize them with --store-as"));
}

absl::StatusOr<TensorHandle> UploadAll(Resources& resources, const TensorSource& source,
                                       const StorageOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Upload> upload,
                        Upload::Begin(resources, source.spec(), options));
  upload->MakeLasting();
  for (Part part : kAllParts) {
    for (int64_t offset = 0, end = source.spec().Bytes(part); offset < end; offset += kPieceBytes) {
      ABSL_ASSIGN_OR_RETURN(const absl::Cord piece,
                            source.Read(part, offset, std::min(kPieceBytes, end - offset)));
      ABSL_RETURN_IF_ERROR(upload->Append(part, piece));
    }
  }
  return upload->Finish();
}

}  // namespace

absl::Status Preload(const Checkpoint& checkpoint, const LoadOptions& options, Resources& resources,
                     TensorStore& store) {
  ABSL_RETURN_IF_ERROR(CheckFit(checkpoint, resources.store));
  const auto upload = [&](int /*worker*/, size_t index, const TensorSource& source) -> absl::Status {
    const CheckpointTensor& tensor = checkpoint.tensors[index];
    ABSL_ASSIGN_OR_RETURN(const TensorHandle handle, UploadAll(resources, source, StorageOf(tensor)));
    return store.Put(tensor.name, handle).status();
  };
  ABSL_ASSIGN_OR_RETURN(const std::string summary, Load(checkpoint, options, upload));
  LogEvent(summary);
  return absl::OkStatus();
}

}  // namespace gemmd
