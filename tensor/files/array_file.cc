#include "tensor/files/array_file.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "tensor/files/gather.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

// Each band of a transposed array takes a pass over the whole array, so bands are as large as several readers
// at once can afford.
constexpr int64_t kBandBytes = 16 * kMiB;

}  // namespace

struct FileArray::LastBand {
  std::mutex mutex;
  Band band;
};

FileArray::FileArray(FileSpan file, TensorSpec spec, Shape strides, bool big_endian)
    : file_(std::move(file)),
      spec_(std::move(spec)),
      strides_(std::move(strides)),
      big_endian_(big_endian),
      last_(std::make_shared<LastBand>()) {}

absl::StatusOr<FileArray> FileArray::Create(FileSpan file, TensorSpec spec, Order order) {
  ABSL_RETURN_IF_ERROR(spec.Validate());
  if (file.size() != spec.TotalBytes()) {
    return WithContext(file.size() < spec.TotalBytes() ? "it is cut short" : "it is too long",
                       WrongLength(spec, Part::kValues, file.size()));
  }
  Shape strides = PackedStrides(spec.shape, ByteCount(spec.dtype, 1), order.column_major);
  return FileArray(std::move(file), std::move(spec), std::move(strides), order.big_endian);
}

absl::StatusOr<absl::Cord> FileArray::Read(Part /*part*/, int64_t offset, int64_t bytes) const {
  const bool canonical = !big_endian_ && strides_ == PackedStrides(spec_.shape, ByteCount(spec_.dtype, 1));
  const int64_t end = offset + bytes;
  const std::scoped_lock lock(last_->mutex);
  Band& band = last_->band;
  absl::Cord result;
  for (int64_t next = offset; next < end; next = offset + std::ssize(result)) {
    if (next < band.offset || next >= band.offset + std::ssize(band.bytes)) {
      band = {};
      ABSL_ASSIGN_OR_RETURN(band, canonical ? MapBand(next) : GatherBand(next));
    }
    result.Append(band.bytes.Subcord(next - band.offset, end - next));
  }
  if (end == spec_.TotalBytes()) band = {};
  return result;
}

absl::StatusOr<FileArray::Band> FileArray::MapBand(int64_t offset) const {
  ABSL_ASSIGN_OR_RETURN(absl::Cord bytes,
                        file_.Subspan(offset, std::min(kMappedBytes, spec_.TotalBytes() - offset)).Map());
  return Band{offset, std::move(bytes)};
}

// A band is a range of indices on the outermost axis whose steps fit, at one index of each axis before it.
absl::StatusOr<FileArray::Band> FileArray::GatherBand(int64_t offset) const {
  const int64_t width = ByteCount(spec_.dtype, 1);
  const Shape steps = PackedStrides(spec_.shape, width);
  StridedBlock block{width, 0, spec_.shape, strides_};
  int64_t band_offset = 0;
  int64_t band_bytes = width;
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    const int64_t most = std::max<int64_t>(kBandBytes / steps[axis], 1);
    const int64_t first = (offset - band_offset) / steps[axis] / most * most;
    block.shape[axis] = std::min(most, spec_.shape[axis] - first);
    block.offset += first * strides_[axis];
    band_offset += first * steps[axis];
    band_bytes = block.shape[axis] * steps[axis];
    if (steps[axis] <= kBandBytes) break;
  }
  auto memory = std::make_unique_for_overwrite<char[]>(band_bytes);
  char* const data = memory.get();
  ABSL_RETURN_IF_ERROR(Gather(file_, std::move(block), data));
  if (big_endian_) {
    for (char* element = data; element < data + band_bytes; element += width)
      std::reverse(element, element + width);
  }
  return Band{band_offset,
              absl::MakeCordFromExternal(std::string_view(data, band_bytes), [owner = std::move(memory)] {})};
}

absl::StatusOr<FileArray> FileArray::Transposed() const {
  const size_t rank = strides_.size();
  if (rank < 2) return Invalid(spec_.ToString(), " cannot be transposed");
  FileArray array(file_, spec_, strides_, big_endian_);
  std::swap(array.spec_.shape[rank - 1], array.spec_.shape[rank - 2]);
  std::swap(array.strides_[rank - 1], array.strides_[rank - 2]);
  return array;
}

absl::StatusOr<FileArray> FileArray::Head(int64_t count) const {
  if (strides_.empty() || count < 0 || count > spec_.shape[0])
    return Invalid(spec_.ToString(), " does not have ", count, " rows");
  FileArray array(file_, spec_, strides_, big_endian_);
  array.spec_.shape[0] = count;
  return array;
}

}  // namespace gemmd
