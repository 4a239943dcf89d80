// Puts a tensor on a replica that lacks it.
#pragma once

#include "client/cpp/request_stream.h"

namespace gemmd {

// The tensor must have an origin. Returns false if it did not upload, because another call was doing so,
// perhaps to another replica, or because the tensor has been deleted. FAILED_PRECONDITION if the source has
// changed.
absl::StatusOr<bool> UploadAgain(const StoredTensor& tensor, RequestStream& stream);

}  // namespace gemmd
