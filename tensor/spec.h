// What a tensor is, apart from its bytes: type, shape and quantization.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "tensor/dtype.h"

namespace gemmd {

using Shape = absl::InlinedVector<int64_t, 4>;

constexpr int kMaxRank = 8;
// Far above any memory, and low enough that no count of bits or bytes overflows.
constexpr int64_t kMaxElements = int64_t{1} << 48;

// "[3, 4]".
std::string ToString(const Shape& shape);

absl::Status TooManyDimensions(int64_t rank);

// A tensor's canonical bytes come in four parts, each row-major and little-endian. Most have only values.
enum class Part : uint8_t {
  kValues,      // INT4 is unsigned, two to a byte, low nibble first; each row starts a new byte.
  kScales,      // One for each block.
  kZeroPoints,  // One byte for each block, 0 to 15.
  kGroupIndex,  // One int32 for each column: the group whose scale it takes.
};
inline constexpr std::array kAllParts = {Part::kValues, Part::kScales, Part::kZeroPoints, Part::kGroupIndex};

// The part's field name in the API.
std::string_view Name(Part part);

template <typename T>
struct PerPart {
  T& operator[](Part part) { return items[static_cast<size_t>(part)]; }
  const T& operator[](Part part) const { return items[static_cast<size_t>(part)]; }
  bool operator==(const PerPart&) const = default;

  std::array<T, kAllParts.size()> items{};
};

// An element stands for (stored - zero) * scale. Blocks tile the tensor seen as one matrix, with its
// leading dimensions flattened into rows. The last block in either direction may be short.
struct QuantSpec {
  DType scale_dtype = DType::kFloat32;
  int64_t block_rows = 0;        // 0 means all of them.
  int64_t block_columns = 0;     // 0 means all of them. For INT4 this is the group size.
  bool has_zero_points = false;  // INT4 only.
  bool has_group_index = false;  // INT4 only: groups are scattered along the row (act-order).

  bool operator==(const QuantSpec&) const = default;
};

struct TensorSpec {
  DType dtype = DType::kFloat32;
  Shape shape;
  std::optional<QuantSpec> quant;

  // The other members may be used only on a spec that passes.
  absl::Status Validate() const;

  // The tensor as one matrix: its last dimension, and all the others.
  int64_t columns() const { return shape.empty() ? 1 : shape.back(); }
  int64_t rows() const;
  int64_t elements() const { return rows() * columns(); }

  // The size of a block, at least 1, and the size of the grid of blocks.
  int64_t block_rows() const;
  int64_t block_columns() const;
  int64_t scale_rows() const;
  int64_t scale_columns() const;

  int64_t Bytes(Part part) const;
  int64_t TotalBytes() const;

  // "int4[4096, 4096] in groups of 128".
  std::string ToString() const;

  bool operator==(const TensorSpec&) const = default;
};

}  // namespace gemmd
