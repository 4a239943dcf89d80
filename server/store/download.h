// Reads a tensor on the device, keeping it alive meanwhile.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/device_tensor_reader.h"
#include "server/engine/resources.h"
#include "server/store/resident_tensor.h"

namespace gemmd {

class Download {
 public:
  // For `as`, see DeviceTensorReader.
  static absl::StatusOr<std::unique_ptr<Download>> Begin(Resources& resources, TensorHandle handle,
                                                         std::optional<DType> as = {}) {
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, resources.device->CreateStream());
    return std::unique_ptr<Download>(new Download(std::move(handle), std::move(stream), resources, as));
  }

  const TensorSource& source() const { return reader_; }

 private:
  Download(TensorHandle handle, std::unique_ptr<Stream> stream, Resources& resources, std::optional<DType> as)
      : handle_(std::move(handle)),
        stream_(std::move(stream)),
        reader_(handle_->tensor, *stream_, resources.device_pool, as, &resources.pinned_pool) {}

  TensorHandle handle_;
  std::unique_ptr<Stream> stream_;
  DeviceTensorReader reader_;
};

}  // namespace gemmd
