// What a Client's copies share. Not part of the library's interface.
#pragma once

#include <grpcpp/client_context.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "client/cpp/address.h"
#include "client/cpp/backoff.h"
#include "client/cpp/client.h"
#include "client/cpp/own_tensors.h"
#include "gemmd/v1/matmul.grpc.pb.h"

namespace gemmd {

// Thread-safe.
class Connection {
 public:
  using Stub = v1::MatmulService::Stub;

  // Fails, with the cause, if no gemmd server answers.
  static absl::StatusOr<std::shared_ptr<Connection>> Open(std::string_view address,
                                                          const ClientOptions& options);
  // Deletes the unnamed tensors.
  ~Connection();

  const ServiceAddress& address() const { return address_; }
  const ClientOptions& options() const { return options_; }
  OwnTensors& own_tensors() { return own_tensors_; }

  // A channel connects when it is first used, and only products that are cut by rows use any but the first.
  int channels() const { return static_cast<int>(stubs_.size()); }
  Stub& stub(int channel = 0) const { return *stubs_[channel]; }

  bool on_gpu() const { return server_.device() != "cpu"; }
  const v1::Limits& limits() const { return server_.limits(); }

  // For a call that starts now.
  absl::Time Deadline(absl::Duration at_most = absl::InfiniteDuration()) const;
  static std::unique_ptr<grpc::ClientContext> NewContext(absl::Time deadline);
  // A finished call's status, with its retry hint, or with the address if the server could not be reached.
  absl::Status StatusOf(const grpc::Status& status, const grpc::ClientContext& context) const;

  // Repeats `attempt`, which returns a StatusOr, for as long as that may help.
  template <typename Attempt>
  auto Retry(absl::Time deadline, Attempt attempt) const {
    for (Backoff backoff;;) {
      auto result = attempt();
      if (!PauseToRetry(result.status(), deadline, backoff)) return result;
    }
  }

  // Makes a unary call.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                                const Request& request, absl::Time deadline, int channel = 0) const {
    return Retry(deadline, [&]() -> absl::StatusOr<Response> {
      const std::unique_ptr<grpc::ClientContext> context = NewContext(deadline);
      Response response;
      ABSL_RETURN_IF_ERROR(StatusOf((stub(channel).*method)(context.get(), request, &response), *context));
      return response;
    });
  }

  // Deletes a tensor everywhere, and stops uploading it again.
  absl::Status Delete(const StoredTensor& tensor, absl::Time deadline);
  // Deletes `count` copies of a tensor, or as many as it can find. Fails if that is none.
  absl::Status DeleteCopies(const StoredTensor& tensor, int count, absl::Time deadline) const;

 private:
  Connection(ServiceAddress address, ClientOptions options)
      : address_(std::move(address)), options_(std::move(options)) {}

  bool PauseToRetry(const absl::Status& status, absl::Time deadline, Backoff& backoff) const;
  absl::Status DeleteOneCopy(const StoredTensor& tensor, absl::Time deadline) const;

  const ServiceAddress address_;
  const ClientOptions options_;
  std::vector<std::unique_ptr<Stub>> stubs_;
  v1::GetServerInfoResponse server_;
  OwnTensors own_tensors_;
  // False until a call succeeds, and after one has given up on reaching a server.
  mutable std::atomic<bool> answering_ = false;
};

// A call's way to the server.
struct Route {
  Connection& connection;
  int channel = 0;
  absl::Time deadline;
};

void Refer(const StoredTensor& tensor, v1::TensorReference& reference);
absl::StatusOr<StoredTensor> Decode(const v1::StoredTensor& message);

}  // namespace gemmd
