// Opens gRPC channels with the settings that suit gemmd's traffic.
#pragma once

#include <grpcpp/channel.h>

#include <memory>
#include <string>

#include "client/cpp/address.h"
#include "client/cpp/client.h"

namespace gemmd {

// A channel that takes turns among the address's replicas, and shares its connections with no other. It uses
// TLS as the options say, and every call on it carries their token.
absl::StatusOr<std::shared_ptr<grpc::Channel>> OpenChannel(const ServiceAddress& address,
                                                           const ClientOptions& options);

// In plain text, with no token. The address must be valid.
std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address);

}  // namespace gemmd
