// Copies strided elements out of a file, with little of the file mapped at any time.
#pragma once

#include <cstdint>

#include "tensor/files/file_span.h"
#include "tensor/portability.h"
#include "tensor/spec.h"

namespace gemmd {

// The most of a file that one reader maps at once.
constexpr int64_t kMappedBytes = 4 * kMiB;

// A rectangular block of an array's elements. Offsets and strides are in bytes.
struct StridedBlock {
  int64_t element_bytes;  // 1, 2, 4 or 8.
  int64_t offset;
  Shape shape;  // With no zeros.
  Shape strides;
};

// The strides of an array whose elements lie side by side.
Shape PackedStrides(const Shape& shape, int64_t element_bytes, bool column_major = false);

// Writes the block's elements to `to` in row-major order.
absl::Status Gather(const FileSpan& file, StridedBlock block, char* to);

}  // namespace gemmd
