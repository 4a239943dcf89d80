#include "server/rpc/request_reader.h"

#include <google/protobuf/wire_format.h>

#include "absl/cleanup/cleanup.h"
#include "server/limits.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::internal::WireFormat;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using Traits = grpc::SerializationTraits<Message>;

// Adds to `fields`. Returns false once they are too many, or if the input is malformed.
bool CountFields(CodedInputStream& input, const Descriptor& type, int& fields) {
  while (const uint32_t tag = input.ReadTag()) {
    const WireFormatLite::WireType encoding = WireFormatLite::GetTagWireType(tag);
    if (++fields > kMostFieldsInAMessage || encoding == WireFormatLite::WIRETYPE_START_GROUP) return false;
    if (encoding != WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      if (!WireFormatLite::SkipField(&input, tag)) return false;
      continue;
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length)) return false;
    const FieldDescriptor* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    if (field != nullptr && field->message_type() != nullptr) {
      const CodedInputStream::Limit outer = input.PushLimit(length);
      if (!input.IncrementRecursionDepth() || !CountFields(input, *field->message_type(), fields))
        return false;
      input.DecrementRecursionDepth();
      input.PopLimit(outer);
      continue;
    }
    if (field != nullptr &&
        WireFormat::WireTypeForFieldType(field->type()) == WireFormatLite::WIRETYPE_VARINT)
      fields += length / kListedIntegerBytesInAField;
    if (fields > kMostFieldsInAMessage || !input.Skip(length)) return false;
  }
  return input.ConsumedEntireMessage();
}

}  // namespace

absl::Status ReadRequest(grpc::ByteBuffer& bytes, Message& request) {
  const absl::Cleanup release = [&] { bytes.Clear(); };
  int fields = 0;
  bool readable = true;
  if (bytes.Length() > size_t{2} * kMostFieldsInAMessage) {  // A field takes two bytes at least.
    grpc::ProtoBufferReader reader(&bytes);
    CodedInputStream input(&reader);
    readable = CountFields(input, *request.GetDescriptor(), fields);
  }
  if (readable && Traits::Deserialize(&bytes, &request).ok()) return absl::OkStatus();
  if (fields <= kMostFieldsInAMessage)
    return Invalid("the message is not a ", request.GetTypeName(), ", or holds a string that is not UTF-8");
  return absl::ResourceExhaustedError(
      absl::StrCat("a message may have ", kMostFieldsInAMessage, " fields at most, where each ",
                   kListedIntegerBytesInAField, " bytes in a list of integers count as one"));
}

grpc::ByteBuffer BytesOf(const Message& response) {
  grpc::ByteBuffer bytes;
  bool owned = false;
  Traits::Serialize(response, &bytes, &owned);  // It fails only past 2 GiB.
  return bytes;
}

}  // namespace gemmd
