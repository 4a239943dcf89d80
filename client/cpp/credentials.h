// How a client checks the server, and says who it is.
#pragma once

#include <grpcpp/security/credentials.h>

#include <memory>

#include "client/cpp/address.h"
#include "client/cpp/client.h"

namespace gemmd {

// A token turns TLS on, unless the address is loopback.
bool UsesTls(const ServiceAddress& address, const ClientOptions& options);

// Reads the options' files.
absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(const ServiceAddress& address,
                                                                      const ClientOptions& options);

}  // namespace gemmd
