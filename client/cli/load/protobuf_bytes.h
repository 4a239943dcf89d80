// Protobuf messages as the generic stub sends and receives them.
#pragma once

#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace gemmd::load {

// Copies of a slice share its bytes.
inline grpc::Slice Serialize(const google::protobuf::MessageLite& message) {
  return {message.SerializeAsString()};
}

// Cord fields share the buffer's bytes.
inline absl::Status Parse(grpc::ByteBuffer& bytes, google::protobuf::MessageLite& message) {
  grpc::ProtoBufferReader reader(&bytes);
  if (reader.status().ok() && message.ParseFromZeroCopyStream(&reader)) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("the server's reply is not a ", message.GetTypeName()));
}

}  // namespace gemmd::load
