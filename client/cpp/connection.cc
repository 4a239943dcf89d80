#include "client/cpp/connection.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "client/cpp/channel.h"
#include "proto/status.h"
#include "proto/wire.h"
#include "tensor/retry_hint.h"

namespace gemmd {
namespace {

// For an address that is not known to work: enough to get past a replica that is stopping.
constexpr absl::Duration kBriefPatience = absl::Milliseconds(200);

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(std::string_view address,
                                                             const ClientOptions& options) {
  constexpr absl::Duration kConnectTimeout = absl::Seconds(10);
  ABSL_ASSIGN_OR_RETURN(ServiceAddress parsed, ServiceAddress::Parse(address));
  std::shared_ptr<Connection> connection(new Connection(std::move(parsed), options));
  while (connection->channels() < std::max(options.connections, 1)) {
    ABSL_ASSIGN_OR_RETURN(const auto channel, OpenChannel(connection->address_, options));
    connection->stubs_.push_back(v1::MatmulService::NewStub(channel));
  }
  absl::StatusOr<v1::GetServerInfoResponse> server = connection->Call(
      &Stub::GetServerInfo, v1::GetServerInfoRequest(), connection->Deadline(kConnectTimeout));
  if (absl::IsUnavailable(server.status()) || absl::IsUnauthenticated(server.status()))
    return server.status();
  if (!server.ok()) return WithContext(absl::StrCat("no gemmd answers at ", address), server.status());
  connection->server_ = *std::move(server);
  return connection;
}

Connection::~Connection() {
  answering_ = false;  // A server that has gone has no tensors, and is not worth waiting for.
  for (const std::string& name : own_tensors_.TemporaryNames()) {
    const absl::Status status = Delete({.name = name}, Deadline(absl::Seconds(5)));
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
  const absl::Status failure = FromCall(status);
  if (absl::IsUnavailable(failure))
    return WithContext(absl::StrCat("cannot reach gemmd at ", address_.ToString()), failure);
  int64_t retry_ms = 0;
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto hint = trailers.find(wire::kRetryTrailer);
  const bool hinted =
      hint != trailers.end() && absl::SimpleAtoi({hint->second.data(), hint->second.size()}, &retry_ms);
  return WithRetryHint(failure, hinted ? retry_ms : 0);
}

bool Connection::PauseToRetry(const absl::Status& status, absl::Time deadline, Backoff& backoff) const {
  if (status.ok()) {
    if (!answering_) answering_ = true;
    return false;
  }
  const bool unavailable = absl::IsUnavailable(status);
  const std::optional<absl::Duration> pause = backoff.Next(
      status, unavailable && !answering_ ? std::min(options_.retry_for, kBriefPatience) : options_.retry_for);
  if (!pause && unavailable) answering_ = false;
  if (!pause || absl::Now() + *pause >= deadline) return false;
  absl::SleepFor(*pause);
  return true;
}

absl::Status Connection::Delete(const StoredTensor& tensor, absl::Time deadline) {
  const bool usable = CanUploadAgain(tensor) || own_tensors_.Find(tensor.name);
  const std::shared_ptr<Copies> own = own_tensors_.Forget(tensor.name, tensor.digest);
  int made = own != nullptr ? own->Delete(deadline) : 0;
  if (CanUploadAgain(tensor)) made += tensor.origin->copies->Delete(deadline);
  const int replicas = static_cast<int>(address_.Replicas().size());
  if (made == 0 && replicas == 1) return DeleteOneCopy(tensor, deadline);
  const absl::Status status = DeleteCopies(tensor, std::max(made, replicas), deadline);
  // To its caller, a tensor that could be uploaded again was there.
  return usable && made > 0 && absl::IsNotFound(status) ? absl::OkStatus() : status;
}

// A balancer decides where each call goes, so this repeats the call until it has kept missing.
absl::Status Connection::DeleteCopies(const StoredTensor& tensor, int count, absl::Time deadline) const {
  const int most_misses = 16 + count;
  int deleted = 0;
  absl::Status miss;
  for (int misses = 0; deleted < count && misses < most_misses;) {
    const absl::Status status = DeleteOneCopy(tensor, deadline);
    if (status.ok()) {
      ++deleted;
      misses = 0;
    } else if (absl::IsNotFound(status) || absl::IsFailedPrecondition(status)) {
      miss = status;
      ++misses;
    } else {
      return status;
    }
  }
  return deleted > 0 ? absl::OkStatus() : miss;
}

absl::Status Connection::DeleteOneCopy(const StoredTensor& tensor, absl::Time deadline) const {
  v1::DeleteTensorRequest request;
  Refer(tensor, *request.mutable_tensor());
  return Call(&Stub::DeleteTensor, request, deadline).status();
}

void Refer(const StoredTensor& tensor, v1::TensorReference& reference) {
  reference.set_name(tensor.name);
  reference.set_digest(tensor.digest);
}

absl::StatusOr<StoredTensor> Decode(const v1::StoredTensor& message) {
  ABSL_ASSIGN_OR_RETURN(TensorSpec spec, wire::DecodeHeader(message.header()));
  return StoredTensor{message.name(), message.digest(), std::move(spec), message.memory_bytes()};
}

}  // namespace gemmd
