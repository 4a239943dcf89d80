// Adds up the partial sums that the warpgroups of a cluster hold for the same tiles, in a fixed order.
//
// A strip is one warp's 16 channels of a tile. A tile's four strips are dealt out to the cluster's first
// blocks. Every warp pushes its sums into the inbox of its strip's owner, whose warps share the adding. So
// the last MMA is one hop from the store.
#pragma once

#include "kernels/sm90/split_k_config.h"
#include "kernels/sm90/wgmma.cuh"

namespace gemmd::sm90 {

// A warp's place in its cluster, and the cluster's shape.
struct WarpSeat {
  int rank;   // The block, of `ranges`.
  int tile;   // Within the block.
  int lane;   // The warpgroup on that tile, of 2^lanes_log2.
  int strip;  // The warp within that warpgroup.
  int ranges;
  int lanes_log2;
};

template <int kRows>
class ClusterSum {
 public:
  // Only the first `octets` octets of rows exist.
  __device__ ClusterSum(float4* inbox, Barrier& arrived, const WarpSeat& seat, int octets)
      : inbox_(inbox),
        arrived_(arrived),
        seat_(seat),
        octets_(octets),
        owners_log2_(StripOwnersLog2(seat.ranges)) {}

  // Called by one thread, before any block of the cluster sends.
  __device__ void Initialize(int tiles) const {
    const int strips = is_owner() ? tiles * kWarpgroupWarps >> owners_log2_ : 0;
    arrived_.init((tiles * kWarpgroupThreads << seat_.lanes_log2) + 1);
    arrived_.arrive_and_expect_tx(strips * (senders() - (1 << seat_.lanes_log2)) * octets_ * kWarpThreads *
                                  sizeof(float4));
  }

  // Called by every thread of every warpgroup.
  __device__ void Send(const Sums<kRows>& sums) const {
    float4* slots = Slots() + ((seat_.rank << seat_.lanes_log2) + seat_.lane) * kSenderSlots;
    if (strip_owner() == seat_.rank) {
#pragma unroll
      for (int octet = 0; octet < kOctets; ++octet) slots[octet * kWarpThreads] = sums.Octet(octet);
    } else {
      const uint32_t remote_slots = cute::set_block_rank(SharedAddress(slots), strip_owner());
      const uint32_t remote_barrier = cute::set_block_rank(SharedAddress(&arrived_), strip_owner());
#pragma unroll
      for (int octet = 0; octet < kOctets; ++octet) {
        if (octet < octets_)
          SendToBlock(remote_slots + octet * kWarpThreads * sizeof(float4), sums.Octet(octet),
                      remote_barrier);
      }
    }
    arrived_.arrive();
  }

  // The strip that this warp helps to add.
  __device__ int received_strip() const { return seat_.strip - strip_owner() + seat_.rank; }

  // Waits for the inbox, and calls `consume(octet, float4)` for this warp's share of its strip.
  template <typename Consume>
  __device__ void Receive(Consume consume) const {
    const int first_octet = is_owner() ? (seat_.lane << owners_log2_) + strip_owner() : octets_;
    arrived_.wait(0);
#pragma unroll 1
    for (int octet = first_octet; octet < octets_; octet += 1 << (owners_log2_ + seat_.lanes_log2)) {
      const float4* slot = Slots() + octet * kWarpThreads;
      float4 sum = {};
#pragma unroll 1
      for (int sender = 0; sender < senders(); sender += 4) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {  // Four loads at a time.
          const float4 part = sender + i < senders() ? slot[(sender + i) * kSenderSlots] : float4{};
          sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
        }
      }
      consume(octet, sum);
    }
  }

 private:
  static constexpr int kOctets = kRows / 8;
  static constexpr int kSenderSlots = kOctets * kWarpThreads;

  __device__ int senders() const { return seat_.ranges << seat_.lanes_log2; }
  __device__ bool is_owner() const { return seat_.rank < 1 << owners_log2_; }
  __device__ int strip_owner() const { return seat_.strip & ((1 << owners_log2_) - 1); }

  // The inbox is [strip of this block][sender][octet][thread].
  __device__ float4* Slots() const {
    const int strip = (seat_.tile * kWarpgroupWarps + seat_.strip) >> owners_log2_;
    return inbox_ + strip * senders() * kSenderSlots + LaneIndex();
  }

  float4* inbox_;
  Barrier& arrived_;
  WarpSeat seat_;
  int octets_;
  int owners_log2_;
};

}  // namespace gemmd::sm90
