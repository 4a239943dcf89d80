// gemmd's messages, as the generator sends and reads them.
#pragma once

#include <memory>

#include "client/cli/load/target.h"

namespace gemmd::load {

// Each request carries `timeout`.
std::shared_ptr<Protocol> GemmdProtocol(const Workload& workload, absl::Duration timeout);

Reply ToReply(const absl::StatusOr<MatmulResult>& result);

}  // namespace gemmd::load
