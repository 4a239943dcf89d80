// Callers who change their minds: uploads and deletes, short deadlines, cancellations and dropped calls.
#pragma once

#include <atomic>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "gemmd/v1/matmul.grpc.pb.h"
#include "tensor/tensor.h"

namespace gemmd::bench {

// It runs on threads of its own from construction until Stop().
class Churn {
 public:
  // The weights that it uploads are `width` wide.
  Churn(const std::string& address, int64_t width);

  // Says what was done. Fails if any call ended in a way that its caller did not bring about.
  absl::StatusOr<std::string> Stop();

 private:
  absl::Status Round(const std::string& name, std::mt19937& random);
  absl::Status Upload(const v1::PutTensorRequest& put, bool abandon);
  absl::Status CallInAHurry(const v1::MatmulRequest& request, absl::Duration timeout);
  absl::Status StreamAndCancel(const v1::MatmulRequest& request, const std::string& name, bool drop);

  const std::unique_ptr<v1::MatmulService::Stub> stub_;
  const Tensor weight_;
  const Tensor row_;
  std::atomic<int64_t> rounds_ = 0;
  std::atomic<int64_t> late_ = 0;
  absl::Mutex mutex_;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_;
};

}  // namespace gemmd::bench
