#include "server/rpc/put_parser.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "proto/chunks.h"
#include "proto/wire.h"

namespace gemmd {

absl::StatusOr<PutParser> PutParser::Begin(const Backend& backend, const v1::PutTensorRequest& request) {
  ABSL_RETURN_IF_ERROR(CheckTensorName(request.name()));
  ABSL_ASSIGN_OR_RETURN(TensorSpec spec, wire::DecodeHeader(request.tensor()));
  StorageOptions options;
  ABSL_ASSIGN_OR_RETURN(options.dtype, wire::DecodeType("store_as", request.store_as()));
  if (request.has_group_size()) {
    if (options.dtype != DType::kInt4 || spec.dtype == DType::kInt4) {
      return Invalid("group_size applies only when a float tensor is stored as int4");
    }
    options.group_size = request.group_size();
  }
  const absl::StatusOr<TensorHandle> held = backend.store.Get(request.name());
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Upload> upload,
                        held.ok() ? Upload::Compare(backend.resources, spec, options, *held)
                                  : Upload::Begin(backend.resources, spec, options));
  if (!held.ok()) upload->MakeLasting();
  PutParser parser(backend.store, request.name(), IdleLifetime(request.idle_lifetime_seconds()),
                   std::move(upload));
  ABSL_RETURN_IF_ERROR(parser.Continue(request));
  return parser;
}

absl::Status PutParser::Continue(const v1::PutTensorRequest& chunk) {
  return wire::Deliver(chunk.tensor(), *upload_);
}

absl::Status PutParser::Finish(v1::PutTensorResponse& response) {
  ABSL_ASSIGN_OR_RETURN(TensorHandle tensor, upload_->Finish());
  ABSL_ASSIGN_OR_RETURN(tensor, store_->Put(name_, tensor, idle_lifetime_));
  Describe(name_, *tensor, *response.mutable_tensor());
  return absl::OkStatus();
}

void Describe(std::string_view name, const ResidentTensor& tensor, v1::StoredTensor& message) {
  message.set_name(name);
  message.set_digest(tensor.digest);
  message.set_memory_bytes(DeviceTensor::BytesFor(tensor.tensor.spec()));
  wire::EncodeHeader(tensor.tensor.spec(), *message.mutable_header());
}

}  // namespace gemmd
