#include <google/protobuf/empty.pb.h>
#include <google/protobuf/unknown_field_set.h>

#include <array>

#include "absl/strings/numbers.h"
#include "bench/service/protocols.h"
#include "client/cli/load/protobuf_bytes.h"
#include "inference/inference.pb.h"

namespace gemmd::bench {
namespace {

// The fields of Triton's ModelStreamInferResponse, which is not part of the open protocol.
constexpr int kErrorMessageField = 1;
constexpr int kInferResponseField = 2;

absl::StatusOr<load::Reply> ToReply(inference::ModelInferResponse& response) {
  if (response.raw_output_contents_size() != 1)
    return absl::InternalError("the reply does not have one output");
  return load::Reply{.result = absl::Cord(std::move(*response.mutable_raw_output_contents(0)))};
}

class Triton final : public load::Protocol {
 public:
  explicit Triton(const load::Workload& workload) {
    for (const load::Probe& probe : workload.probes) {
      inference::ModelInferRequest request;
      request.set_model_name("linear");
      auto& input = *request.add_inputs();
      input.set_name("x");
      input.set_datatype("BF16");
      for (const int64_t extent : probe.input.spec().shape) input.add_shape(extent);
      request.add_raw_input_contents(std::string(probe.input.part(Part::kValues)));
      requests_.push_back(load::Serialize(request));
    }
  }

  std::string Method(bool stream) const override {
    return absl::StrCat("/inference.GRPCInferenceService/", stream ? "ModelStreamInfer" : "ModelInfer");
  }

  grpc::ByteBuffer EncodeCall(int probe) const override { return {&requests_[probe], 1}; }

  absl::StatusOr<load::Reply> DecodeCall(grpc::ByteBuffer& message) const override {
    inference::ModelInferResponse response;
    ABSL_RETURN_IF_ERROR(load::Parse(message, response));
    return ToReply(response);
  }

  // Two serialized messages, end to end, are read as one with the fields of both.
  grpc::ByteBuffer EncodeMessage(absl::Span<const load::Request> requests, bool /*bundle*/) const override {
    inference::ModelInferRequest label;
    label.set_id(absl::StrCat(requests.front().id));
    const std::array slices = {load::Serialize(label), requests_[requests.front().probe]};
    return {slices.data(), slices.size()};
  }

  absl::Status DecodeMessage(grpc::ByteBuffer& message, std::vector<load::Reply>& replies) const override {
    google::protobuf::Empty envelope;
    ABSL_RETURN_IF_ERROR(load::Parse(message, envelope));
    const google::protobuf::UnknownFieldSet& fields = envelope.unknown_fields();
    for (int i = 0; i < fields.field_count(); ++i) {
      const google::protobuf::UnknownField& field = fields.field(i);
      if (field.type() != google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) continue;
      if (field.number() == kErrorMessageField) return absl::InternalError(field.length_delimited());
      if (field.number() != kInferResponseField) continue;
      inference::ModelInferResponse response;
      uint64_t id = 0;
      if (!response.ParseFromString(field.length_delimited()) || !absl::SimpleAtoi(response.id(), &id))
        return absl::InternalError("the reply has no id");
      ABSL_ASSIGN_OR_RETURN(replies.emplace_back(), ToReply(response));
      replies.back().id = id;
    }
    return absl::OkStatus();
  }

 private:
  std::vector<grpc::Slice> requests_;  // A ModelInferRequest for each probe.
};

}  // namespace

std::shared_ptr<load::Protocol> TritonProtocol(const load::Workload& workload) {
  return std::make_shared<Triton>(workload);
}

}  // namespace gemmd::bench
