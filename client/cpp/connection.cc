#include "client/cpp/connection.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"
#include "client/cpp/channel.h"
#include "proto/status.h"
#include "tensor/retry_hint.h"

namespace gemmd {

Client::Connection::Connection(std::string_view address, const ClientOptions& options)
    : address_(address), options_(options), stub_(v1::MatmulService::NewStub(OpenChannel(address_))) {}

Client::Connection::~Connection() {
  for (const std::string& name : temporaries_) {
    v1::DeleteTensorRequest request;
    request.mutable_tensor()->set_name(name);
    const absl::Status status =
        Call(&v1::MatmulService::Stub::DeleteTensor, request, absl::Seconds(5)).status();
    if (!status.ok() && !absl::IsNotFound(status)) break;  // Their idle lifetime takes care of the rest.
  }
}

std::unique_ptr<grpc::ClientContext> Client::Connection::NewContext(absl::Duration at_most) const {
  auto context = std::make_unique<grpc::ClientContext>();
  if (const absl::Duration timeout = std::min(options_.timeout, at_most);
      timeout != absl::InfiniteDuration()) {
    context->set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  }
  return context;
}

absl::Status Client::Connection::StatusOf(const grpc::Status& status,
                                          const grpc::ClientContext& context) const {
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

std::string Client::Connection::NewTemporaryName() {
  absl::BitGen random;
  const absl::MutexLock lock(mutex_);
  return *temporaries_.insert(absl::StrFormat("unnamed/%016x%016x", random(), random())).first;
}

void Client::Connection::Forget(std::string_view name) {
  const absl::MutexLock lock(mutex_);
  temporaries_.erase(name);
}

void Refer(const StoredTensor& tensor, v1::TensorReference& reference) {
  reference.set_name(tensor.name);
  reference.set_digest(tensor.digest);
}

}  // namespace gemmd
