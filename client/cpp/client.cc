// Connecting, and the calls that manage stored tensors. Products are in matmul.cc.
#include "client/cpp/client.h"

#include <utility>

#include "client/cpp/connection.h"
#include "proto/chunks.h"
#include "proto/wire.h"

namespace gemmd {
namespace {

using Stub = Connection::Stub;

constexpr uint32_t kUnnamedIdleSeconds = 3600;

absl::StatusOr<StoredTensor> Decode(const v1::StoredTensor& message) {
  ABSL_ASSIGN_OR_RETURN(TensorSpec spec, wire::DecodeHeader(message.header()));
  return StoredTensor{message.name(), message.digest(), std::move(spec), message.memory_bytes()};
}

absl::StatusOr<StoredTensor> FindExactly(const Connection& connection, std::string_view name) {
  v1::ListTensorsRequest request;
  request.set_prefix(name);
  ABSL_ASSIGN_OR_RETURN(const v1::ListTensorsResponse page, connection.Call(&Stub::ListTensors, request));
  if (page.tensors().empty() || page.tensors(0).name() != name) {
    return absl::NotFoundError(absl::StrCat("no tensor is stored as ", Quoted(name)));
  }
  return Decode(page.tensors(0));
}

}  // namespace

absl::StatusOr<Client> Client::Connect(std::string_view address, const ClientOptions& options) {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<Connection> connection, Connection::Open(address, options));
  return Client(std::move(connection));
}

absl::StatusOr<StoredTensor> Client::Put(const TensorSource& tensor, const PutOptions& options) const {
  const bool unnamed = options.name.empty();
  v1::PutTensorRequest request;
  request.set_name(unnamed ? connection_->NewTemporaryName() : options.name);
  request.set_store_as(wire::Encode(options.store_as));
  if (options.group_size) request.set_group_size(*options.group_size);
  request.set_idle_lifetime_seconds(
      unnamed && options.idle_lifetime_seconds == 0 ? kUnnamedIdleSeconds : options.idle_lifetime_seconds);

  v1::PutTensorResponse response;
  const auto context = Connection::NewContext(connection_->Deadline());
  const auto writer = connection_->stub().PutTensor(context.get(), &response);
  absl::Status read;
  for (wire::Chunker chunker(tensor); !chunker.done(); request.Clear()) {
    read = chunker.Next(*request.mutable_tensor());
    if (!read.ok() || !writer->Write(request)) break;  // If the server stopped the call, Finish says why.
  }
  if (!read.ok()) context->TryCancel();
  writer->WritesDone();
  read.Update(connection_->StatusOf(writer->Finish(), *context));
  ABSL_RETURN_IF_ERROR(read);
  return Decode(response.tensor());
}

absl::StatusOr<Tensor> Client::Get(const StoredTensor& tensor, std::optional<DType> as) const {
  v1::GetTensorRequest request;
  Refer(tensor, *request.mutable_tensor());
  request.set_dtype(wire::Encode(as));
  const auto context = Connection::NewContext(connection_->Deadline());
  const auto reader = connection_->stub().GetTensor(context.get(), request);
  wire::Assembler assembler;
  absl::Status status;
  for (v1::GetTensorResponse response; status.ok() && reader->Read(&response);)
    status = assembler.Add(response.tensor());
  if (!status.ok()) context->TryCancel();
  status.Update(connection_->StatusOf(reader->Finish(), *context));
  ABSL_RETURN_IF_ERROR(status);
  return assembler.Finish();
}

absl::StatusOr<StoredTensor> Client::Find(std::string_view name) const {
  ABSL_ASSIGN_OR_RETURN(StoredTensor tensor, FindExactly(*connection_, name));
  absl::StatusOr<StoredTensor> bias = FindExactly(*connection_, absl::StrCat(name, ".bias"));
  if (absl::IsNotFound(bias.status())) return tensor;
  ABSL_RETURN_IF_ERROR(bias.status());
  tensor.bias = std::make_shared<const StoredTensor>(*std::move(bias));
  return tensor;
}

absl::StatusOr<std::vector<StoredTensor>> Client::List(std::string_view prefix) const {
  std::vector<StoredTensor> tensors;
  v1::ListTensorsRequest request;
  request.set_prefix(prefix);
  do {
    ABSL_ASSIGN_OR_RETURN(const v1::ListTensorsResponse page, connection_->Call(&Stub::ListTensors, request));
    for (const v1::StoredTensor& tensor : page.tensors()) {
      ABSL_ASSIGN_OR_RETURN(tensors.emplace_back(), Decode(tensor));
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return tensors;
}

absl::Status Client::Delete(const StoredTensor& tensor) const {
  v1::DeleteTensorRequest request;
  Refer(tensor, *request.mutable_tensor());
  ABSL_RETURN_IF_ERROR(connection_->Call(&Stub::DeleteTensor, request).status());
  connection_->Forget(tensor.name);
  return absl::OkStatus();
}

absl::StatusOr<v1::GetServerInfoResponse> Client::Info() const {
  return connection_->Call(&Stub::GetServerInfo, v1::GetServerInfoRequest());
}

}  // namespace gemmd
