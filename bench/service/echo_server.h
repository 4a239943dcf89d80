// The transport's floor: a gRPC callback server with default settings that returns the bytes it got.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace gemmd::bench {

// Has the methods of RowsProtocol. Returns only if it cannot listen.
absl::Status ServeEcho(const std::string& address);

}  // namespace gemmd::bench
