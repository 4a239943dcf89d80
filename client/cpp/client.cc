// Connecting, and the calls that manage stored tensors. Products are in matmul.cc.
#include "client/cpp/client.h"

#include <bit>
#include <utility>

#include "client/cpp/connection.h"
#include "client/cpp/upload_again.h"
#include "proto/chunks.h"
#include "proto/wire.h"
#include "tensor/files/array_file.h"

namespace gemmd {
namespace {

using Stub = Connection::Stub;

constexpr uint32_t kUnnamedIdleSeconds = 3600;
constexpr unsigned kMostDownloads = 256;

absl::StatusOr<StoredTensor> FindExactly(Connection& connection, std::string_view name) {
  v1::ListTensorsRequest request;
  request.set_prefix(name);
  ABSL_ASSIGN_OR_RETURN(const v1::ListTensorsResponse page,
                        connection.Call(&Stub::ListTensors, request, connection.Deadline()));
  const bool listed = !page.tensors().empty() && page.tensors(0).name() == name;
  std::optional<StoredTensor> own = connection.own_tensors().Find(name);
  if (own && (!listed || page.tensors(0).digest() == own->digest)) return *std::move(own);
  if (!listed) return absl::NotFoundError(absl::StrCat("no tensor is stored as ", Quoted(name)));
  return Decode(page.tensors(0));
}

// Null for a source that may not outlast the call, and cannot be copied cheaply.
std::shared_ptr<const TensorSource> Share(const TensorSource& source) {
  if (const auto* tensor = dynamic_cast<const Tensor*>(&source)) return std::make_shared<Tensor>(*tensor);
  if (const auto* file = dynamic_cast<const FileArray*>(&source)) return std::make_shared<FileArray>(*file);
  return nullptr;
}

absl::StatusOr<StoredTensor> Upload(const Route& route, v1::PutTensorRequest request,
                                    const TensorSource& tensor) {
  v1::PutTensorResponse response;
  const auto context = Connection::NewContext(route.deadline);
  const auto writer = route.connection.stub().PutTensor(context.get(), &response);
  absl::Status read;
  for (wire::Chunker chunker(tensor); !chunker.done(); request.Clear()) {
    read = chunker.Next(*request.mutable_tensor());
    if (!read.ok() || !writer->Write(request)) break;  // If the server stopped the call, Finish says why.
  }
  if (!read.ok()) context->TryCancel();
  writer->WritesDone();
  read.Update(route.connection.StatusOf(writer->Finish(), *context));
  ABSL_RETURN_IF_ERROR(read);
  return Decode(response.tensor());
}

absl::StatusOr<StoredTensor> Store(Connection& connection, const TensorSource& tensor,
                                   const PutOptions& options, std::shared_ptr<const TensorSource> kept) {
  OwnTensors& own = connection.own_tensors();
  const bool unnamed = options.name.empty();
  v1::PutTensorRequest request;
  request.set_name(unnamed ? own.NewTemporaryName() : options.name);
  request.set_store_as(wire::Encode(options.store_as));
  if (options.group_size) request.set_group_size(*options.group_size);
  request.set_idle_lifetime_seconds(
      unnamed && options.idle_lifetime_seconds == 0 ? kUnnamedIdleSeconds : options.idle_lifetime_seconds);

  const Route route = {connection, 0, connection.Deadline()};
  absl::StatusOr<StoredTensor> stored =
      connection.Retry(route.deadline, [&] { return Upload(route, request, tensor); });
  if (stored.ok()) {
    // The caller may drop the handle and Find the name, on a replica that lacks it.
    const bool lasting = !unnamed && kept != nullptr && connection.address().Replicas().size() > 1;
    own.Add(*stored, request, std::move(kept), lasting);
  } else if (unnamed && !absl::IsUnavailable(stored.status()) && !absl::IsDeadlineExceeded(stored.status())) {
    own.Forget(request.name());  // It cannot have arrived.
  }
  return stored;
}

absl::StatusOr<Tensor> Download(const Route& route, const v1::GetTensorRequest& request) {
  const auto context = Connection::NewContext(route.deadline);
  const auto reader = route.connection.stub().GetTensor(context.get(), request);
  wire::Assembler assembler;
  absl::Status status;
  for (v1::GetTensorResponse response; status.ok() && reader->Read(&response);)
    status = assembler.Add(response.tensor());
  if (!status.ok()) context->TryCancel();
  status.Update(route.connection.StatusOf(reader->Finish(), *context));
  ABSL_RETURN_IF_ERROR(status);
  return assembler.Finish();
}

}  // namespace

absl::StatusOr<Client> Client::Connect(std::string_view address, const ClientOptions& options) {
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<Connection> connection, Connection::Open(address, options));
  return Client(std::move(connection));
}

absl::StatusOr<StoredTensor> Client::Put(const TensorSource& tensor, const PutOptions& options) const {
  return Store(*connection_, tensor, options, connection_->options().upload_again ? Share(tensor) : nullptr);
}

absl::StatusOr<StoredTensor> Client::Put(const std::shared_ptr<const TensorSource>& tensor,
                                         const PutOptions& options) const {
  if (tensor == nullptr) return Invalid("the tensor is null");
  return Store(*connection_, *tensor, options, tensor);
}

absl::StatusOr<Tensor> Client::Get(const StoredTensor& tensor, std::optional<DType> as) const {
  v1::GetTensorRequest request;
  Refer(tensor, *request.mutable_tensor());
  request.set_dtype(wire::Encode(as));
  const Route route = {*connection_, 0, connection_->Deadline()};
  const auto upload = [&] {
    RequestStream stream(route);
    return UploadAgain(tensor, stream);
  };
  // A put cannot share this call. They come ever more rarely, so that a balancer's turns cannot keep the two
  // apart.
  for (unsigned tries = 1;; ++tries) {
    absl::StatusOr<Tensor> result =
        connection_->Retry(route.deadline, [&] { return Download(route, request); });
    if (!absl::IsNotFound(result.status()) || !CanUploadAgain(tensor) || tries == kMostDownloads)
      return result;
    if (std::has_single_bit(tries)) ABSL_RETURN_IF_ERROR(connection_->Retry(route.deadline, upload).status());
  }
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
    ABSL_ASSIGN_OR_RETURN(const v1::ListTensorsResponse page,
                          connection_->Call(&Stub::ListTensors, request, connection_->Deadline()));
    for (const v1::StoredTensor& tensor : page.tensors()) {
      ABSL_ASSIGN_OR_RETURN(tensors.emplace_back(), Decode(tensor));
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return tensors;
}

absl::Status Client::Delete(const StoredTensor& tensor) const {
  return connection_->Delete(tensor, connection_->Deadline());
}

absl::StatusOr<v1::GetServerInfoResponse> Client::Info() const {
  return connection_->Call(&Stub::GetServerInfo, v1::GetServerInfoRequest(), connection_->Deadline());
}

}  // namespace gemmd
