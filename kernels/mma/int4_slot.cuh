// Reads PackedInt4Layout from shared memory.
#pragma once

#include <cuda_fp16.h>

#include <algorithm>

#include "kernels/mma/registers.cuh"
#include "kernels/packed_int4.h"
#include "tensor/quantize.h"

namespace gemmd {

constexpr int kSliceK = 32;  // A slice of K is one word for each of a thread's two channels.
constexpr int kUnitSlices = PackedInt4Layout::kUnitK / kSliceK;

// How to read a record.
struct RecordFormat {
  explicit RecordFormat(const TensorView& weight)
      : bytes(PackedInt4Layout(weight).record_bytes),
        scale_bytes(PackedInt4Layout(weight).scale_bytes),
        group_slices(kUnitSlices / std::max(PackedInt4Layout(weight).unit_records, 1)),
        float16(weight.quant.scale_dtype == DType::kFloat16),
        has_zero_points(weight.quant.has_zero_points) {}

  int bytes;
  int scale_bytes;
  int group_slices;  // Within a unit: 1, 2 or 4.
  bool float16;
  bool has_zero_points;
};

// Reads a thread's two channels from a slot: some records, followed by the values to which they apply.
// For kPlain, see IsPlain. `offset` is the stage's, plus that of any records to pass over.
template <typename Element, bool kPlain>
class SlotReader {
 public:
  __device__ SlotReader(const std::byte* slot, int records_bytes, const RecordFormat& format)
      : format_(format) {
    const unsigned thread = threadIdx.x % kWarpgroupThreads;
    const unsigned source = sizeof(Element) == 1 ? thread : (thread & ~3U) + thread % 4 / 2;
    const unsigned seat = thread / 4 * 2;
    nibbles_ = KeepInRegister(SharedAddress(slot) + records_bytes + source * sizeof(uint4));
    scales_ = KeepInRegister(SharedAddress(slot) + seat * format.scale_bytes);
    zero_points_ = SharedAddress(slot) + PackedInt4Layout::kTileChannels * format.scale_bytes + seat;
    selector_ = thread % 2 == 0 ? 0x5140 : 0x7362;
    if (sizeof(Element) == 2) selector_ = KeepInRegister(selector_);
  }

  __device__ int record_bytes() const { return format_.bytes; }
  __device__ bool StartsGroup(int slice) const {
    return slice == 0 || (!kPlain && (slice & (format_.group_slices - 1)) == 0);
  }

  // The words of two slices.
  __device__ uint4 Nibbles(uint32_t offset, int half) const {
    const uint32_t address = nibbles_ + offset + half * PackedInt4Layout::kHalfValueBytes;
    const auto near = LoadShared<uint4>(address);
    if constexpr (sizeof(Element) == 1) return near;
    // Bytes for k = 2c, 2c+8, 2c+1 and 2c+9, where c = thread % 4.
    const auto far = LoadShared<uint4>(address + 2 * sizeof(uint4));
    return {Permute(near.x, far.x, selector_), Permute(near.y, far.y, selector_),
            Permute(near.z, far.z, selector_), Permute(near.w, far.w, selector_)};
  }

  __device__ float2 Scales(uint32_t offset) const {
    if (!kPlain && format_.scale_bytes == 4) return LoadShared<float2>(scales_ + offset);
    const auto pair = LoadShared<uint32_t>(scales_ + offset);
    const bool float16 = kPlain ? std::is_same_v<Element, Fp16> : format_.float16;
    return float16 ? __half22float2(BitCast<__half2>(pair)) : UnpackBf16(pair);
  }

  // One byte each.
  __device__ uint32_t ZeroPoints(uint32_t offset) const {
    return !kPlain && format_.has_zero_points ? LoadShared<uint16_t>(zero_points_ + offset)
                                              : kInt4DefaultZero * 0x0101;
  }

 private:
  const RecordFormat& format_;
  uint32_t nibbles_;
  uint32_t scales_;
  uint32_t zero_points_;
  uint32_t selector_;
};

}  // namespace gemmd
