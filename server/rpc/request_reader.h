// Between a call's bytes and its messages. gRPC would do this itself, but would parse anything that fits in a
// message, and tell the caller nothing when it fails.
#pragma once

#include <google/protobuf/message.h>
#include <grpcpp/impl/proto_utils.h>
#include <grpcpp/support/byte_buffer.h>

#include "absl/status/status.h"

namespace gemmd {

// Empties `bytes`. It counts the fields first, and parses nothing if there are too many.
absl::Status ReadRequest(grpc::ByteBuffer& bytes, google::protobuf::Message& request);

// It shares the memory of the message's tensors.
grpc::ByteBuffer BytesOf(const google::protobuf::Message& response);

}  // namespace gemmd
