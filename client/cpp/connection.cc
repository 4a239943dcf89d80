#include "client/cpp/connection.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"
#include "client/cpp/channel.h"
#include "proto/status.h"
#include "tensor/retry_hint.h"

namespace gemmd {

Connection::Connection(std::string_view address, const ClientOptions& options)
    : address_(address), options_(options), stubs_(std::max(options.connections, 1)) {
  for (std::unique_ptr<Stub>& stub : stubs_) stub = v1::MatmulService::NewStub(OpenChannel(address_));
}

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(std::string_view address,
                                                             const ClientOptions& options) {
  constexpr absl::Duration kConnectTimeout = absl::Seconds(10);
  std::shared_ptr<Connection> connection(new Connection(address, options));
  absl::StatusOr<v1::GetServerInfoResponse> server = connection->Call(
      &Stub::GetServerInfo, v1::GetServerInfoRequest(), connection->Deadline(kConnectTimeout));
  if (absl::IsUnavailable(server.status())) return server.status();
  if (!server.ok()) return WithContext(absl::StrCat("no gemmd answers at ", address), server.status());
  connection->server_ = *std::move(server);
  return connection;
}

Connection::~Connection() {
  for (const std::string& name : temporaries_) {
    v1::DeleteTensorRequest request;
    request.mutable_tensor()->set_name(name);
    const absl::Status status = Call(&Stub::DeleteTensor, request, Deadline(absl::Seconds(5))).status();
    if (!status.ok() && !absl::IsNotFound(status)) break;  // Their idle lifetime takes care of the rest.
  }
}

absl::Time Connection::Deadline(absl::Duration at_most) const {
  return absl::Now() + std::min(options_.timeout, at_most);
}

std::unique_ptr<grpc::ClientContext> Connection::NewContext(absl::Time deadline) {
  auto context = std::make_unique<grpc::ClientContext>();
  if (deadline != absl::InfiniteFuture()) context->set_deadline(absl::ToChronoTime(deadline));
  return context;
}

absl::Status Connection::StatusOf(const grpc::Status& status, const grpc::ClientContext& context) const {
  if (status.ok()) return absl::OkStatus();
  if (status.error_code() == grpc::StatusCode::UNAVAILABLE) {
    return WithContext(absl::StrCat("cannot reach gemmd at ", address_), wire::FromGrpc(status));
  }
  int64_t retry_ms = 0;
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto hint = trailers.find(wire::kRetryTrailer);
  const bool hinted =
      hint != trailers.end() && absl::SimpleAtoi({hint->second.data(), hint->second.size()}, &retry_ms);
  return WithRetryHint(wire::FromGrpc(status), hinted ? retry_ms : 0);
}

std::string Connection::NewTemporaryName() {
  absl::BitGen random;
  const absl::MutexLock lock(mutex_);
  return *temporaries_.insert(absl::StrFormat("unnamed/%016x%016x", random(), random())).first;
}

void Connection::Forget(std::string_view name) {
  const absl::MutexLock lock(mutex_);
  temporaries_.erase(name);
}

void Refer(const StoredTensor& tensor, v1::TensorReference& reference) {
  reference.set_name(tensor.name);
  reference.set_digest(tensor.digest);
}

}  // namespace gemmd
