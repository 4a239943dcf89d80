// A tensor in a device's memory.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "kernels/device/device.h"
#include "tensor/tensor.h"
#include "tensor/view.h"

namespace gemmd {

// Where the canonical parts of a tensor lie within one allocation.
struct PartLayout {
  explicit PartLayout(const TensorSpec& spec);

  PerPart<void*> At(std::byte* base) const;

  PerPart<int64_t> offsets;
  int64_t bytes = 0;  // A multiple of kAlignment.
};

// Canonical parts at `base`, as kernels read them. Not for INT4, which must be packed first.
TensorView CanonicalView(const TensorSpec& spec, std::byte* base);

// How to convert a tensor on its way into memory.
struct StorageOptions {
  std::optional<DType> dtype;  // A wide float to round to, E4M3 (scaled by row) or INT4.
  int64_t group_size = 128;    // For INT4; 0 is the whole row.
};

// What a tensor of the valid spec `source` becomes under `options`.
absl::StatusOr<TensorSpec> StoredSpec(const TensorSpec& source, const StorageOptions& options);

// Immutable once built, and then thread-safe. INT4 is held packed, and only packed.
class DeviceTensor {
 public:
  // The memory that a tensor of `spec` takes.
  static int64_t BytesFor(const TensorSpec& spec);

  // What Adopt needs besides, while it converts `source` to `stored`, including the canonical bytes.
  static int64_t PassingBytesFor(const TensorSpec& source, const TensorSpec& stored);

  // With arbitrary contents, for a kernel to fill.
  static absl::StatusOr<DeviceTensor> Allocate(Device& device, const TensorSpec& spec);

  // Takes over `canonical`, which holds a tensor of spec `source` by PartLayout, and converts it to
  // `stored`, which came from StoredSpec. Returns when the stream has finished.
  static absl::StatusOr<DeviceTensor> Adopt(Device& device, Stream& stream, const TensorSpec& source,
                                            Buffer canonical, const TensorSpec& stored);

  static absl::StatusOr<DeviceTensor> Upload(Device& device, Stream& stream, const Tensor& tensor,
                                             const StorageOptions& options = {});

  // Over `memory`, which has at least BytesFor(spec) and whatever contents it came with.
  DeviceTensor(TensorSpec spec, Buffer memory);

  const TensorSpec& spec() const { return spec_; }
  const TensorView& view() const { return view_; }

 private:
  TensorSpec spec_;
  Buffer memory_;
  TensorView view_;
};

}  // namespace gemmd
