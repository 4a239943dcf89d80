#include "kernels/device_tensor.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "kernels/ops/ops.h"
#include "kernels/packed_int4.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

absl::Status CopyAndWait(Stream& stream, void* to, const void* from, int64_t bytes) {
  ABSL_RETURN_IF_ERROR(stream.Copy(to, from, bytes));
  return stream.Synchronize();
}

// Replaces a group index with the list of columns sorted by group, which PackInt4 wants in its place.
absl::Status SortColumns(Stream& stream, const TensorSpec& spec, void* group_index) {
  const int64_t columns = spec.columns();
  const int64_t group_size = spec.block_columns();
  if (columns > std::numeric_limits<int32_t>::max())
    return Invalid("a group_index is limited to 2^31 columns");
  std::vector<int32_t> groups(columns);
  ABSL_RETURN_IF_ERROR(CopyAndWait(stream, groups.data(), group_index, spec.Bytes(Part::kGroupIndex)));

  std::vector<int32_t> order(columns);
  std::vector<int64_t> members(spec.scale_columns());
  for (int32_t column = 0; column < columns; ++column) {
    const int32_t group = groups[column];
    if (group < 0 || group >= std::ssize(members)) {
      return Invalid("group_index[", column, "] is ", group, ", but there are ", members.size(), " groups");
    }
    const int64_t position = group * group_size + members[group]++;
    if (members[group] > group_size || position >= columns) {
      return Invalid("group_index puts more than ", members[group] - 1, " columns in group ", group);
    }
    order[position] = column;
  }
  return CopyAndWait(stream, group_index, order.data(), spec.Bytes(Part::kGroupIndex));
}

}  // namespace

PartLayout::PartLayout(const TensorSpec& spec) {
  for (Part part : kAllParts) {
    offsets[part] = bytes;
    bytes += RoundUp(spec.Bytes(part), kAlignment);
  }
}

PerPart<void*> PartLayout::At(std::byte* base) const {
  PerPart<void*> parts;
  for (Part part : kAllParts) parts[part] = base + offsets[part];
  return parts;
}

TensorView CanonicalView(const TensorSpec& spec, std::byte* base) {
  const PerPart<void*> parts = PartLayout(spec).At(base);
  return TensorView::Of(spec, parts[Part::kValues], parts[Part::kScales]);
}

absl::StatusOr<TensorSpec> StoredSpec(const TensorSpec& source, const StorageOptions& options) {
  if (!options.dtype || *options.dtype == source.dtype) return source;
  TensorSpec stored{.dtype = *options.dtype, .shape = source.shape};
  if (source.quant || !IsFloat(source.dtype)) {
    return Invalid("only unscaled floats can be stored as another type, not ", source.ToString());
  }
  if (stored.dtype == DType::kInt4) {
    stored.quant = {.scale_dtype = DType::kBFloat16, .block_rows = 1, .block_columns = options.group_size};
  } else if (stored.dtype == DType::kFloat8E4M3) {
    stored.quant = {.block_rows = 1};
  } else if (!IsWideFloat(stored.dtype)) {
    return Invalid("cannot store as ", stored.dtype, "; use int4, float8_e4m3fn or a wider float");
  }
  ABSL_RETURN_IF_ERROR(stored.Validate());
  return stored;
}

DeviceTensor::DeviceTensor(TensorSpec spec, Buffer memory)
    : spec_(std::move(spec)),
      memory_(std::move(memory)),
      view_(spec_.dtype == DType::kInt4 ? TensorView::Of(spec_, memory_.get())
                                        : CanonicalView(spec_, memory_.get())) {}

int64_t DeviceTensor::BytesFor(const TensorSpec& spec) {
  return spec.dtype == DType::kInt4 ? PackedInt4Layout(TensorView::Of(spec)).TotalBytes()
                                    : PartLayout(spec).bytes;
}

int64_t DeviceTensor::PassingBytesFor(const TensorSpec& source, const TensorSpec& stored) {
  if (source == stored) return stored.dtype == DType::kInt4 ? PartLayout(source).bytes : 0;
  return PartLayout(source).bytes + (stored.dtype == DType::kInt4 ? PartLayout(stored).bytes : 0);
}

absl::StatusOr<DeviceTensor> DeviceTensor::Allocate(Device& device, const TensorSpec& spec) {
  ABSL_ASSIGN_OR_RETURN(Buffer memory, device.Allocate(Memory::kDevice, BytesFor(spec)));
  return DeviceTensor(spec, std::move(memory));
}

absl::StatusOr<DeviceTensor> DeviceTensor::Adopt(Device& device, Stream& stream, const TensorSpec& source,
                                                 Buffer canonical, const TensorSpec& stored) {
  if (source == stored && stored.dtype != DType::kInt4) {
    ABSL_RETURN_IF_ERROR(stream.Synchronize());
    return DeviceTensor(stored, std::move(canonical));
  }
  ABSL_ASSIGN_OR_RETURN(DeviceTensor tensor, Allocate(device, stored));
  Buffer quantized;
  const absl::Cleanup outlast_queued_work = [&] { stream.Synchronize().IgnoreError(); };
  const TensorView from = CanonicalView(source, canonical.get());
  if (source.dtype == DType::kInt4) {
    const PerPart<void*> parts = PartLayout(source).At(canonical.get());
    if (from.quant.has_group_index)
      ABSL_RETURN_IF_ERROR(SortColumns(stream, source, parts[Part::kGroupIndex]));
    ABSL_RETURN_IF_ERROR(PackInt4(stream, parts, tensor.view()));
  } else if (stored.dtype == DType::kInt4) {
    const PartLayout layout(stored);
    ABSL_ASSIGN_OR_RETURN(quantized, device.Allocate(Memory::kDevice, layout.bytes));
    ABSL_RETURN_IF_ERROR(QuantizeGroups(stream, from, stored.block_columns(), layout.At(quantized.get())));
    ABSL_RETURN_IF_ERROR(PackInt4(stream, layout.At(quantized.get()), tensor.view()));
  } else if (!stored.quant) {
    ABSL_RETURN_IF_ERROR(Convert(stream, 1, from, false, tensor.view()));
  } else if (stored.elements() > 0) {
    ABSL_RETURN_IF_ERROR(QuantizeRows(stream, 1, from, tensor.view()));
  }
  ABSL_RETURN_IF_ERROR(stream.Synchronize());
  return tensor;
}

absl::StatusOr<DeviceTensor> DeviceTensor::Upload(Device& device, Stream& stream, const Tensor& tensor,
                                                  const StorageOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const TensorSpec stored, StoredSpec(tensor.spec(), options));
  const PartLayout layout(tensor.spec());
  std::vector<std::byte> image(layout.bytes);
  for (Part part : kAllParts) CopyBytes(tensor.part(part), image.data() + layout.offsets[part]);
  ABSL_ASSIGN_OR_RETURN(Buffer canonical, device.Allocate(Memory::kDevice, layout.bytes));
  ABSL_RETURN_IF_ERROR(CopyAndWait(stream, canonical.get(), image.data(), layout.bytes));
  return Adopt(device, stream, tensor.spec(), std::move(canonical), stored);
}

}  // namespace gemmd
