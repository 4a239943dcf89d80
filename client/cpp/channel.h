// Opens gRPC channels with the settings that suit gemmd's traffic.
#pragma once

#include <grpcpp/channel.h>

#include <memory>
#include <string>

namespace gemmd {

// A channel to HOST:PORT that shares its connection with no other.
std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address);

}  // namespace gemmd
