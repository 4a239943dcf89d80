// Sends a warpgroup's results to D through a ring in shared memory. A helper warp hands each chunk to the
// copy engine, which writes whole lines while the warpgroup is already on its next tile.
#pragma once

#include "kernels/mma/output.cuh"
#include "kernels/sm90/stage_ring.cuh"
#include "kernels/sm90/wgmma.cuh"

namespace gemmd::sm90 {

// A chunk is 32 rows of 64 columns: one box of 16-bit elements, or two of FP32.
constexpr int kChunkRows = 32;
constexpr int kChunkOctets = kChunkRows / 8;

class StagedStore {
 public:
  static constexpr int kBoxBytes = kChunkRows * kSwizzleBytes;

  // `boxes` is 1024-byte aligned. `barriers` has room for two to a box.
  __device__ StagedStore(std::byte* boxes, int box_count, Barrier* barriers, bool float32)
      : boxes_(boxes),
        chunk_boxes_(float32 ? 2 : 1),
        ring_(barriers, box_count >> int{float32}, chunk_boxes_ * kBoxBytes),
        behind_(ring_) {}

  // Called by one thread of each of the warpgroup's warps.
  __device__ void Initialize(int warp) const {
    ring_.Initialize(warp, kWarpgroupWarps, kWarpgroupThreads, 1);
  }

  // Where in a chunk this thread of the warpgroup starts to write.
  template <typename T>
  __device__ static uint32_t Place(int thread) {
    if (sizeof(T) == 4) return Offset(thread % 4 * 2, 4 * FirstChannel(thread));
    const int lane = thread % kWarpThreads;
    return Offset(lane / 16 * 8 + lane % 8, thread / kWarpThreads * 32 + lane / 8 % 2 * 16);
  }

  // Called by the warpgroup for each chunk.
  template <typename T>
  __device__ void Put(uint32_t place, const float4 (&octets)[kChunkOctets]) {
    ring_.WaitUntilDrained();
#pragma unroll
    for (int i = 0; i < kChunkOctets; i += 2)
      Write<T>(SharedAddress(boxes_) + ring_.offset() + 8 * i * kSwizzleBytes, place, octets[i],
               octets[i + 1]);
    cute::tma_store_fence();
    ring_.filled().arrive();
    ring_.Advance();
  }

  // Called by the helper warp for each chunk that is put, with its place in D.
  __device__ void Send(const CUtensorMap& result, int row, int column) {
    const std::byte* box = boxes_ + ring_.offset();
    const int byte = 2 * column * chunk_boxes_;
    ring_.WaitUntilFilled();
    if (cute::elect_one_sync()) {
      cute::SM90_TMA_STORE_2D::copy(&result, box, byte, row);
      if (chunk_boxes_ == 2)
        cute::SM90_TMA_STORE_2D::copy(&result, box + kBoxBytes, byte + kSwizzleBytes, row);
      cute::tma_store_arrive();
      cute::tma_store_wait<1>();
    }
    __syncwarp();
    if (sending_) behind_.Release();
    sending_ = true;
    behind_ = ring_;
    ring_.Advance();
  }

  // The same, for a D whose rows lie where the copy engine cannot write them.
  template <typename Bits>
  __device__ void SendByHand(const Output& output, int row, int column) {
    const int rows = min(output.rows() - row, kChunkRows);
    const int lane = FreshThreadIndex() % kWarpThreads;
    const int columns = output.columns() - column - lane;
    Bits* to = output.At<Bits>(row, column + lane);
    ring_.WaitUntilFilled();
    const uint32_t boxes = SharedAddress(boxes_) + ring_.offset();
#pragma unroll 1
    for (int first = 0; first < rows; first += 4) {
      Bits values[4][2];
#pragma unroll
      for (int i = 0; i < 8; ++i)
        values[i / 2][i % 2] =
            LoadShared<Bits>(boxes + Offset(first + i / 2, (lane + i % 2 * kWarpThreads) * sizeof(Bits)));
#pragma unroll
      for (int i = 0; i < 4; ++i, to += output.columns()) {
        StoreIf(first + i < rows && columns > 0, to, values[i][0]);
        StoreIf(first + i < rows && columns > kWarpThreads, to + kWarpThreads, values[i][1]);
      }
    }
    ring_.Release();
    ring_.Advance();
  }

  // Called by the helper warp last of all, because shared memory must outlast the copies.
  __device__ static void Drain() { cute::tma_store_wait<0>(); }

 private:
  // The byte's offset in boxes that lie side by side, with their 16-byte pieces swizzled.
  __device__ static uint32_t Offset(unsigned row, unsigned byte) {
    return byte / kSwizzleBytes * kBoxBytes + row * kSwizzleBytes + (byte % kSwizzleBytes ^ row % 8 * 16);
  }

  // Writes two octets of rows.
  template <typename T>
  __device__ static void Write(uint32_t rows, uint32_t place, const float4& first, const float4& second) {
    if constexpr (sizeof(T) == 2) {
      StoreTransposed(rows + place, {Pack<T>(first.x, first.y), Pack<T>(first.z, first.w),
                                     Pack<T>(second.x, second.y), Pack<T>(second.z, second.w)});
    } else {
      const float values[] = {first.x, first.y, first.z, first.w, second.x, second.y, second.z, second.w};
#pragma unroll
      for (int i = 0; i < 8; ++i)
        StoreShared(rows + (place ^ Offset(i / 4 * 8 + i % 2, i / 2 % 2 * 8 * sizeof(float))), values[i]);
    }
  }

  std::byte* boxes_;
  int chunk_boxes_;
  StageRing ring_;
  StageRing behind_;  // The chunk that the copy engine may still be reading.
  bool sending_ = false;
};

}  // namespace gemmd::sm90
