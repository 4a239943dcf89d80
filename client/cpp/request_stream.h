// A MatmulStream that carries one request at a time, in chunks. They all reach the same replica.
#pragma once

#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "client/cpp/connection.h"

namespace gemmd {

// After a refusal it can be used again. Not thread-safe.
class RequestStream {
 public:
  explicit RequestStream(const Route& route);
  ~RequestStream();

  const Route& route() const { return route_; }

  // `request` has all but the `sources` that are not null.
  absl::StatusOr<MatmulResult> Multiply(const v1::MatmulRequest& request,
                                        const Operands<const TensorSource*>& sources);
  // `request` has all but the tensor.
  absl::StatusOr<StoredTensor> Put(const v1::PutTensorRequest& request, const TensorSource& tensor);

 private:
  // Adds the next chunk to a message, and says in it whether there are more.
  using Fill = absl::FunctionRef<absl::Status(v1::MatmulStreamRequest&)>;
  using Take = absl::FunctionRef<absl::Status(const v1::MatmulStreamResponse&)>;

  absl::Status Exchange(v1::MatmulStreamRequest first, Fill fill, Take take);
  // Empty if the stream ends first.
  std::optional<absl::Status> ReadAnswer(Take take);

  const Route route_;
  const std::unique_ptr<grpc::ClientContext> context_;
  const std::unique_ptr<grpc::ClientReaderWriter<v1::MatmulStreamRequest, v1::MatmulStreamResponse>> stream_;
  uint64_t last_id_ = 0;
  bool finished_ = false;
};

// Operands are numbered as in Operands::TryEach.
v1::Operand& OperandField(v1::MatmulRequest& request, int index);

// Leave out its own result if that is only the first chunk.
absl::StatusOr<MatmulResult> Decode(const v1::MatmulResponse& response, bool with_result);

}  // namespace gemmd
