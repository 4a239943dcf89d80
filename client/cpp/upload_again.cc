#include "client/cpp/upload_again.h"

#include "tensor/text.h"

namespace gemmd {

absl::StatusOr<bool> UploadAgain(const StoredTensor& tensor, RequestStream& stream) {
  const Route& route = stream.route();
  Origin& origin = *tensor.origin;
  absl::StatusOr<bool> uploaded = origin.copies->Add(route.deadline, [&]() -> absl::Status {
    if (!origin.changed) {
      ABSL_ASSIGN_OR_RETURN(const StoredTensor copy, stream.Put(origin.request, *origin.source));
      if (copy.digest == tensor.digest) return absl::OkStatus();
      origin.changed = true;
      route.connection.DeleteCopies(copy, 1, route.deadline).IgnoreError();
    }
    return absl::FailedPreconditionError("its source has changed since it was put");
  });
  if (uploaded.ok()) return uploaded;
  return WithContext(absl::StrCat("a replica lacks ", Quoted(tensor.name), ", and uploading it again failed"),
                     uploaded.status());
}

}  // namespace gemmd
