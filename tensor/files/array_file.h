// An unquantized array within a file, in any order of axes and bytes.
#pragma once

#include <utility>

#include "tensor/files/mapped_file.h"
#include "tensor/tensor.h"

namespace gemmd {

// Copies share the file's mapping. Thread-safe.
class FileArray final : public TensorSource {
 public:
  struct Order {
    bool column_major = false;
    bool big_endian = false;
  };

  // `file.bytes` must be exactly the array's.
  static absl::StatusOr<FileArray> Create(MappedFile file, TensorSpec spec, Order order);

  const TensorSpec& spec() const override { return spec_; }
  absl::StatusOr<absl::Cord> Read(Part part, int64_t offset, int64_t bytes) const override;

  // With its last two axes swapped.
  absl::StatusOr<FileArray> Transposed() const;
  // Its first rows: indices below `count` on the first axis.
  absl::StatusOr<FileArray> Head(int64_t count) const;

 private:
  FileArray(MappedFile file, TensorSpec spec, Shape strides, bool big_endian)
      : file_(std::move(file)),
        spec_(std::move(spec)),
        strides_(std::move(strides)),
        big_endian_(big_endian) {}

  MappedFile file_;
  TensorSpec spec_;
  Shape strides_;  // In elements.
  bool big_endian_;
};

}  // namespace gemmd
