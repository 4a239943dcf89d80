#include "tensor/spec.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensor/portability.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

absl::Status ValidateShape(const Shape& shape) {
  if (shape.size() > kMaxRank) return TooManyDimensions(std::ssize(shape));
  // Zeros are passed over, so that the product of any subset of the dimensions is safe too.
  int64_t elements = 1;
  for (int64_t extent : shape) {
    if (extent < 0) return Invalid("shape ", ToString(shape), " has a negative dimension");
    if (extent > kMaxElements / elements) {
      return Invalid("shape ", ToString(shape), " overflows the limit of 2^48 elements");
    }
    elements *= std::max<int64_t>(extent, 1);
  }
  return absl::OkStatus();
}

absl::Status ValidateQuantization(const TensorSpec& spec, const QuantSpec& quant) {
  if (Bits(spec.dtype) > 8) return Invalid("only 8-bit and 4-bit types take scales, not ", spec.dtype);
  if (!IsWideFloat(quant.scale_dtype) || quant.scale_dtype == DType::kFloat64) {
    return Invalid("scales must be float32, float16 or bfloat16, not ", quant.scale_dtype);
  }
  for (int64_t extent : {quant.block_rows, quant.block_columns}) {
    if (extent < 0 || extent > kMaxElements) return Invalid("a block size of ", extent, " is out of range");
  }
  if (spec.dtype != DType::kInt4) {
    if (!quant.has_zero_points && !quant.has_group_index) return absl::OkStatus();
    return Invalid("only int4 takes zero points or a group index, not ", spec.dtype);
  }
  if (quant.block_rows != 1) return Invalid("int4 needs block_rows = 1, not ", quant.block_rows);
  const int64_t group = quant.block_columns;
  if (group != 32 && group != 64 && group % 128 != 0 && group < spec.columns()) {
    return Invalid("an int4 group must be 32, 64, a multiple of 128 or the whole row, not ", group);
  }
  return absl::OkStatus();
}

}  // namespace

std::string ToString(const Shape& shape) { return absl::StrCat("[", absl::StrJoin(shape, ", "), "]"); }

absl::Status TooManyDimensions(int64_t rank) {
  return Invalid("shape has ", rank, " dimensions; the limit is ", kMaxRank);
}

std::string_view Name(Part part) {
  constexpr std::array<std::string_view, kAllParts.size()> kNames = {"data", "scales", "zero_points",
                                                                     "group_index"};
  return kNames[static_cast<size_t>(part)];
}

absl::Status TensorSpec::Validate() const {
  if (absl::Status status = ValidateShape(shape); !status.ok()) return status;
  if (quant) return ValidateQuantization(*this, *quant);
  return dtype == DType::kInt4 ? Invalid("int4 needs quantization, with scales") : absl::OkStatus();
}

int64_t TensorSpec::rows() const {
  return shape.empty() ? 1 : std::reduce(shape.begin(), shape.end() - 1, int64_t{1}, std::multiplies());
}

int64_t TensorSpec::block_rows() const {
  return quant && quant->block_rows > 0 ? quant->block_rows : std::max<int64_t>(rows(), 1);
}

int64_t TensorSpec::block_columns() const {
  return quant && quant->block_columns > 0 ? quant->block_columns : std::max<int64_t>(columns(), 1);
}

int64_t TensorSpec::scale_rows() const { return CeilDiv(rows(), block_rows()); }

int64_t TensorSpec::scale_columns() const { return CeilDiv(columns(), block_columns()); }

int64_t TensorSpec::Bytes(Part part) const {
  if (part == Part::kValues) return rows() * ByteCount(dtype, columns());
  if (!quant) return 0;
  if (part == Part::kGroupIndex) return quant->has_group_index ? ByteCount(DType::kInt32, columns()) : 0;
  const int64_t blocks = scale_rows() * scale_columns();
  if (part == Part::kScales) return ByteCount(quant->scale_dtype, blocks);
  return quant->has_zero_points ? blocks : 0;
}

int64_t TensorSpec::TotalBytes() const {
  int64_t total = 0;
  for (Part part : kAllParts) total += Bytes(part);
  return total;
}

std::string TensorSpec::ToString() const {
  std::string text = absl::StrCat(dtype, gemmd::ToString(shape));
  if (!quant) return text;
  if (quant->block_columns == 0 && quant->block_rows <= 1) {
    absl::StrAppend(&text, quant->block_rows == 0 ? " with one scale" : " scaled by row");
  } else if (quant->block_rows == 1) {
    absl::StrAppend(&text, " in groups of ", quant->block_columns);
  } else {
    absl::StrAppend(&text, " in blocks of ", block_rows(), "x", block_columns());
  }
  absl::StrAppend(&text, quant->has_zero_points ? ", zero points" : "",
                  quant->has_group_index ? ", act-order" : "");
  return text;
}

}  // namespace gemmd
