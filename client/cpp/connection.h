// What a Client's copies share. Not part of the library's interface.
#pragma once

#include <grpcpp/client_context.h>

#include <memory>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "client/cpp/client.h"
#include "gemmd/v1/matmul.grpc.pb.h"

namespace gemmd {

// Thread-safe.
class Client::Connection {
 public:
  Connection(std::string_view address, const ClientOptions& options);
  // Deletes the unnamed tensors.
  ~Connection();

  v1::MatmulService::Stub& stub() const { return *stub_; }

  std::unique_ptr<grpc::ClientContext> NewContext(absl::Duration at_most = absl::InfiniteDuration()) const;
  // A finished call's status, with its retry hint, or with the address if the server could not be reached.
  absl::Status StatusOf(const grpc::Status& status, const grpc::ClientContext& context) const;

  // Makes a unary call.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (v1::MatmulService::Stub::*method)(grpc::ClientContext*,
                                                                                const Request&, Response*),
                                const Request& request,
                                absl::Duration at_most = absl::InfiniteDuration()) const {
    const std::unique_ptr<grpc::ClientContext> context = NewContext(at_most);
    Response response;
    ABSL_RETURN_IF_ERROR(StatusOf((stub().*method)(context.get(), request, &response), *context));
    return response;
  }

  // A name for a tensor that is to be deleted with the connection, unless it is forgotten first.
  std::string NewTemporaryName();
  void Forget(std::string_view name);

 private:
  const std::string address_;
  const ClientOptions options_;
  const std::unique_ptr<v1::MatmulService::Stub> stub_;
  absl::Mutex mutex_;
  absl::flat_hash_set<std::string> temporaries_ ABSL_GUARDED_BY(mutex_);
};

void Refer(const StoredTensor& tensor, v1::TensorReference& reference);

}  // namespace gemmd
