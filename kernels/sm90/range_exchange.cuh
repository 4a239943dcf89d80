// Adds up the partial sums that a cluster's blocks hold for one tile, in a fixed order.
//
// The tile's chunks of rows are dealt out to the blocks. Each thread sends its sums to the thread with the
// same index in the chunk's owner. The inbox lies over the stage ring, so this must be the cluster's last
// tile.
#pragma once

#include "kernels/sm90/staged_store.cuh"

namespace gemmd::sm90 {

template <int kWarps>
class RangeExchange {
 public:
  __device__ RangeExchange(std::byte* inbox, uint64_t (&barriers)[2], int ranges)
      : inbox_(SharedAddress(inbox) + FreshThreadIndex() * sizeof(float4)),
        vacated_(reinterpret_cast<Barrier&>(barriers[0])),
        arrived_(reinterpret_cast<Barrier&>(barriers[1])),
        ranges_(ranges) {}

  // Called by one thread, before the cluster's blocks first meet.
  __device__ void Initialize() const {
    vacated_.init(ranges_ * kWarps);
    arrived_.init(1);
  }

  // Called by all kWarps warps when they are done with the ring. Of the first `chunks` chunks, those whose
  // bits are set in `owned` become complete.
  template <int kRows>
  __device__ void Add(Sums<kRows>& sums, int chunks, uint32_t owned) const {
    const int lane = FreshThreadIndex() % kWarpThreads;
    __syncwarp();
    vacated_.arrive(lane, lane < ranges_);
    if (threadIdx.x == 0) arrived_.arrive_and_expect_tx(__popc(owned) * (ranges_ - 1) * kChunkBytes);
    vacated_.wait(0);
    Send(sums, chunks);
    arrived_.wait(0);
    Receive(sums, owned);
  }

 private:
  static constexpr int kOctetBytes = kWarps * kWarpThreads * sizeof(float4);
  static constexpr int kChunkBytes = kChunkOctets * kOctetBytes;

  template <int kRows>
  __device__ void Send(const Sums<kRows>& sums, int chunks) const {
    const int rank = static_cast<int>(cute::block_rank_in_cluster());
    uint32_t slots = inbox_;
    int owner = 0;
#pragma unroll
    for (int chunk = 0; chunk < kRows / kChunkRows; ++chunk) {
      if (owner != rank && chunk < chunks) {
        const uint32_t slot =
            cute::set_block_rank(slots, owner) + (rank < owner ? rank : rank - 1) * kChunkBytes;
        const uint32_t barrier = cute::set_block_rank(SharedAddress(&arrived_), owner);
#pragma unroll
        for (int i = 0; i < kChunkOctets; ++i)
          SendToBlock(slot + i * kOctetBytes, sums.Octet(chunk * kChunkOctets + i), barrier);
      }
      if (++owner < ranges_) continue;
      owner = 0;
      slots += (ranges_ - 1) * kChunkBytes;
    }
  }

  template <int kRows>
  __device__ void Receive(Sums<kRows>& sums, uint32_t owned) const {
    uint32_t slot = inbox_;
#pragma unroll
    for (int chunk = 0; chunk < kRows / kChunkRows; ++chunk) {
      if ((owned >> chunk & 1) == 0) continue;
#pragma unroll 1
      for (int sender = 1; sender < ranges_; ++sender, slot += kChunkBytes) {
#pragma unroll
        for (int i = 0; i < kChunkOctets; ++i) {
          const float4 own = sums.Octet(chunk * kChunkOctets + i);
          const auto part = LoadShared<float4>(slot + i * kOctetBytes);
          sums.SetOctet(chunk * kChunkOctets + i,
                        {own.x + part.x, own.y + part.y, own.z + part.z, own.w + part.w});
        }
      }
    }
  }

  uint32_t inbox_;  // [owned chunk][other block][octet][thread]
  Barrier& vacated_;
  Barrier& arrived_;
  int ranges_;
};

}  // namespace gemmd::sm90
