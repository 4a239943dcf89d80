#include "kernels/device_tensor_reader.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/ops/ops.h"

namespace gemmd {

DeviceTensorReader::DeviceTensorReader(const DeviceTensor& tensor, Stream& stream, BufferPool& scratch,
                                       std::optional<DType> as, BufferPool* pinned)
    : tensor_(tensor),
      stream_(stream),
      scratch_(scratch),
      pinned_(pinned),
      spec_(as ? TensorSpec{.dtype = *as, .shape = tensor.spec().shape} : tensor.spec()) {}

absl::StatusOr<absl::Cord> DeviceTensorReader::Read(Part part, int64_t offset, int64_t bytes) const {
  ABSL_ASSIGN_OR_RETURN(Buffer host, pinned_ != nullptr
                                         ? pinned_->Take(bytes)
                                         : Buffer(new std::byte[bytes], std::default_delete<std::byte[]>()));
  Workspace workspace(scratch_);
  absl::Status status = QueueRead(part, offset, bytes, workspace, host.get());
  status.Update(stream_.Synchronize());
  ABSL_RETURN_IF_ERROR(status);
  return CordOf(std::move(host), bytes);
}

absl::Status DeviceTensorReader::QueueRead(Part part, int64_t offset, int64_t bytes, Workspace& workspace,
                                           void* to) const {
  const TensorView& view = tensor_.view();
  const bool converting = spec_ != tensor_.spec();
  if (!converting && view.dtype != DType::kInt4) {
    return stream_.Copy(to, static_cast<std::byte*>(part == Part::kValues ? view.data : view.scales) + offset,
                        bytes);
  }
  ABSL_ASSIGN_OR_RETURN(std::byte* const staged, workspace.Take(bytes));
  const int64_t width = ByteCount(spec_.dtype, 1);
  ABSL_RETURN_IF_ERROR(converting ? ConvertRange(offset / width, bytes / width, staged)
                                  : UnpackInt4(stream_, view, part, offset, bytes, staged));
  return stream_.Copy(to, staged, bytes);
}

// A range of elements is at most three rectangles: the end of a row, whole rows, and the start of one.
absl::Status DeviceTensorReader::ConvertRange(int64_t first, int64_t count, std::byte* to) const {
  const int64_t width = spec_.columns();
  while (count > 0) {
    const int64_t columns = std::min(count, width - first % width);
    const int64_t rows = columns == width ? count / width : 1;
    ABSL_RETURN_IF_ERROR(Convert(stream_, 1,
                                 tensor_.view().Window(0, first / width, rows, first % width, columns), true,
                                 TensorView::Dense(spec_.dtype, to, rows, columns, columns)));
    first += rows * columns;
    count -= rows * columns;
    to += ByteCount(spec_.dtype, rows * columns);
  }
  return absl::OkStatus();
}

}  // namespace gemmd
