// Turns a PutTensorRequest and its chunks into a stored tensor.
#pragma once

#include <memory>
#include <string>

#include "gemmd/v1/matmul.pb.h"
#include "server/rpc/backend.h"
#include "server/store/upload.h"

namespace gemmd {

class PutParser {
 public:
  static absl::StatusOr<PutParser> Begin(const Backend& backend, const v1::PutTensorRequest& request);

  absl::Status Continue(const v1::PutTensorRequest& chunk);

  // Call it once.
  absl::Status Finish(v1::PutTensorResponse& response);

 private:
  PutParser(TensorStore& store, std::string name, absl::Duration idle_lifetime,
            std::unique_ptr<Upload> upload)
      : store_(&store), name_(std::move(name)), idle_lifetime_(idle_lifetime), upload_(std::move(upload)) {}

  TensorStore* store_;
  std::string name_;
  absl::Duration idle_lifetime_;
  std::unique_ptr<Upload> upload_;
};

void Describe(std::string_view name, const ResidentTensor& tensor, v1::StoredTensor& message);

}  // namespace gemmd
