// Stores the results that a job was asked to keep.
#pragma once

#include "server/engine/job.h"
#include "server/engine/resources.h"

namespace gemmd {

// Call it once the job has run. It stores all of them or none. Each gets the digest that an upload of the
// same numbers would, so each is read back once.
absl::Status KeepResults(Job& job, Resources& resources);

}  // namespace gemmd
