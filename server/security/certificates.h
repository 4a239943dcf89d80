// Checks PEM text before gRPC gets it. gRPC would take a key that is not its certificate's, and then fail
// every handshake.
#pragma once

#include <string_view>

#include "absl/status/status.h"

namespace gemmd {

// One or more whole certificates.
absl::Status CheckCertificates(std::string_view pem);

// `key` is the private key of the first certificate in `chain`.
absl::Status CheckIdentity(std::string_view chain, std::string_view key);

}  // namespace gemmd
