// What a Client's copies share. Not part of the library's interface.
#pragma once

#include <grpcpp/client_context.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "client/cpp/client.h"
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

  // Makes a unary call.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                                const Request& request, std::optional<absl::Time> deadline = {},
                                int channel = 0) const {
    const std::unique_ptr<grpc::ClientContext> context = NewContext(deadline ? *deadline : Deadline());
    Response response;
    ABSL_RETURN_IF_ERROR(StatusOf((stub(channel).*method)(context.get(), request, &response), *context));
    return response;
  }

  // A name for a tensor that is to be deleted with the connection, unless it is forgotten first.
  std::string NewTemporaryName();
  void Forget(std::string_view name);

 private:
  Connection(std::string_view address, const ClientOptions& options);

  const std::string address_;
  const ClientOptions options_;
  std::vector<std::unique_ptr<Stub>> stubs_;
  v1::GetServerInfoResponse server_;
  absl::Mutex mutex_;
  absl::flat_hash_set<std::string> temporaries_ ABSL_GUARDED_BY(mutex_);
};

void Refer(const StoredTensor& tensor, v1::TensorReference& reference);

}  // namespace gemmd
