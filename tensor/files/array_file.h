// An unquantized array within a file, in any order of axes and bytes.
#pragma once

#include <memory>

#include "tensor/files/file_span.h"
#include "tensor/tensor.h"

namespace gemmd {

// Reading from start to end takes a few megabytes of memory, whatever the array's size. Thread-safe.
class FileArray final : public TensorSource {
 public:
  struct Order {
    bool column_major = false;
    bool big_endian = false;
  };

  // `file` must be exactly the array's bytes.
  static absl::StatusOr<FileArray> Create(FileSpan file, TensorSpec spec, Order order);

  const TensorSpec& spec() const override { return spec_; }
  absl::StatusOr<absl::Cord> Read(Part part, int64_t offset, int64_t bytes) const override;

  // With its last two axes swapped.
  absl::StatusOr<FileArray> Transposed() const;
  // Its first rows: indices below `count` on the first axis.
  absl::StatusOr<FileArray> Head(int64_t count) const;

 private:
  // Consecutive canonical bytes.
  struct Band {
    int64_t offset = 0;
    absl::Cord bytes;
  };
  struct LastBand;

  FileArray(FileSpan file, TensorSpec spec, Shape strides, bool big_endian);

  absl::StatusOr<Band> MapBand(int64_t offset) const;
  absl::StatusOr<Band> GatherBand(int64_t offset) const;

  FileSpan file_;
  TensorSpec spec_;
  Shape strides_;  // In bytes.
  bool big_endian_;
  std::shared_ptr<LastBand> last_;
};

}  // namespace gemmd
