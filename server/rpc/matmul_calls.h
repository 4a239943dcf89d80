// The calls that run products. They never block a thread on the engine, so thousands can be open at once.
// Each reactor deletes itself when its call is done.
#pragma once

#include <grpcpp/support/server_callback.h>

#include "gemmd/v1/matmul.pb.h"
#include "server/rpc/backend.h"

namespace gemmd {

grpc::ServerUnaryReactor* StartMatmul(const Backend& backend, grpc::CallbackServerContext& context,
                                      const v1::MatmulRequest& request, v1::MatmulResponse& response);

using MatmulStreamReactor = grpc::ServerBidiReactor<v1::MatmulStreamRequest, v1::MatmulStreamResponse>;
MatmulStreamReactor* StartMatmulStream(const Backend& backend, grpc::CallbackServerContext& context);

inline absl::Time DeadlineOf(const grpc::ServerContextBase& context) {
  return absl::FromChrono(context.deadline());
}

}  // namespace gemmd
