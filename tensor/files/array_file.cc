#include "tensor/files/array_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

Shape PackedStrides(const Shape& shape, bool column_major) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = column_major ? i : shape.size() - 1 - i;
    strides[axis] = std::exchange(stride, stride * shape[axis]);
  }
  return strides;
}

// A row, or the part of one that is in the range being read.
struct RowCopy {
  const char* from;
  char* to;
  int64_t count;
};

// Goes down all the rows a few columns at a time. In a transposed array, they share those cache lines.
template <int kWidth>
void Gather(const std::vector<RowCopy>& rows, int64_t step, bool reverse_bytes) {
  constexpr int64_t kColumns = 8;
  int64_t longest = 0;
  for (const RowCopy& row : rows) longest = std::max(longest, row.count);
  for (int64_t first = 0; first < longest; first += kColumns) {
    for (const RowCopy& row : rows) {
      for (int64_t i = first; i < std::min(first + kColumns, row.count); ++i) {
        std::memcpy(row.to + i * kWidth, row.from + i * step, kWidth);
        if (reverse_bytes) std::reverse(row.to + i * kWidth, row.to + (i + 1) * kWidth);
      }
    }
  }
}

}  // namespace

absl::StatusOr<FileArray> FileArray::Create(MappedFile file, TensorSpec spec, Order order) {
  ABSL_RETURN_IF_ERROR(spec.Validate());
  if (const auto bytes = std::ssize(file.bytes); bytes != spec.TotalBytes()) {
    return WithContext(bytes < spec.TotalBytes() ? "it is cut short" : "it is too long",
                       WrongLength(spec, Part::kValues, bytes));
  }
  Shape strides = PackedStrides(spec.shape, order.column_major);
  return FileArray(std::move(file), std::move(spec), std::move(strides), order.big_endian);
}

absl::StatusOr<absl::Cord> FileArray::Read(Part /*part*/, int64_t offset, int64_t bytes) const {
  if (!big_endian_ && strides_ == PackedStrides(spec_.shape, false)) {
    return absl::MakeCordFromExternal(file_.bytes.substr(offset, bytes), [mapping = file_.mapping] {});
  }
  const int64_t width = ByteCount(spec_.dtype, 1);
  const int64_t step = strides_.empty() ? 0 : strides_.back() * width;
  std::string canonical(bytes, '\0');
  std::vector<RowCopy> rows;
  for (int64_t element = offset / width, end = element + bytes / width; element < end;
       element += rows.back().count) {
    const char* from = file_.bytes.data();
    for (int64_t rest = element, axis = std::ssize(strides_) - 1; axis >= 0; rest /= spec_.shape[axis--]) {
      from += rest % spec_.shape[axis] * strides_[axis] * width;
    }
    rows.push_back({from, canonical.data() + element * width - offset,
                    std::min(end - element, spec_.columns() - element % spec_.columns())});
  }
  constexpr std::array kByWidth = {Gather<1>, Gather<2>, Gather<4>, Gather<8>};
  kByWidth[std::countr_zero(static_cast<uint64_t>(width))](rows, step, big_endian_);
  return absl::Cord(std::move(canonical));
}

absl::StatusOr<FileArray> FileArray::Transposed() const {
  const size_t rank = strides_.size();
  if (rank < 2) return Invalid(spec_.ToString(), " cannot be transposed");
  FileArray array = *this;
  std::swap(array.spec_.shape[rank - 1], array.spec_.shape[rank - 2]);
  std::swap(array.strides_[rank - 1], array.strides_[rank - 2]);
  return array;
}

absl::StatusOr<FileArray> FileArray::Head(int64_t count) const {
  if (strides_.empty() || count < 0 || count > spec_.shape[0])
    return Invalid(spec_.ToString(), " does not have ", count, " rows");
  FileArray array = *this;
  array.spec_.shape[0] = count;
  return array;
}

}  // namespace gemmd
