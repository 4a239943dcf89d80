// The little that the fallback asks of a BLAS library.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/device/device.h"
#include "kernels/fallback/lowering.h"

namespace gemmd {

// d = a·b, or d += a·b, in types that a Lowering chose. Scales are ignored, and nothing is empty.
struct PlainProduct {
  int64_t matrices = 1;
  TensorView a;
  TensorView b;
  TensorView d;
  bool accumulate = false;
  bool reduced = false;
  bool row_by_row = false;
  void* scratch = nullptr;  // Blas::Info::scratch_bytes of device memory.
};

// Thread-safe.
class Blas {
 public:
  struct Info {
    std::string_view name;
    std::string_view description;
    BlasTraits traits;
    int64_t scratch_bytes = 0;
    // Requests with up to this many rows take the steady way in `traits`, which lets them merge.
    int64_t steady_limit = 0;
  };

  virtual ~Blas() = default;

  virtual const Info& info() const = 0;
  virtual absl::Status Multiply(const PlainProduct& product, Stream& stream) const = 0;
};

std::unique_ptr<Blas> OpenOpenBlas();
absl::StatusOr<std::unique_ptr<Blas>> OpenCublasLt(const DeviceInfo& device);

}  // namespace gemmd
