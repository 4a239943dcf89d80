// cuBLASLt's entry points, loaded on first use. The library is half a gigabyte, and a program that linked it
// could not start, even for the CPU, on a host without it.
#pragma once

#include <cublasLt.h>

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/fallback/blas.h"

namespace gemmd {

// Thread-safe.
class CublasLt {
 public:
  static constexpr int64_t kScratchBytes = 32 * kMiB;  // What NVIDIA recommends for Hopper.

  // For the GPU that is current on this thread.
  static absl::StatusOr<std::unique_ptr<CublasLt>> Open();
  ~CublasLt();

  // The library's best guesses for `product`, best first: at least one, and at most `most`.
  absl::StatusOr<std::vector<cublasLtMatmulAlgo_t>> Candidates(const PlainProduct& product, int most) const;

  absl::Status Multiply(const PlainProduct& product, const cublasLtMatmulAlgo_t& algorithm,
                        Stream& stream) const;

 private:
  explicit CublasLt(cublasLtHandle_t handle) : handle_(handle) {}

  cublasLtHandle_t handle_;
};

}  // namespace gemmd
