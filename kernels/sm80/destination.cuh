// Where a warp's sums go: through the epilogue to D or, if K is split, to the workspace first.
#pragma once

#include "kernels/mma/output.cuh"
#include "kernels/sm80/ptx.cuh"
#include "kernels/sm80/tiles.h"

namespace gemmd::sm80 {

class Destination {
 public:
  static int64_t WorkspaceBytes(const Problem& problem, int ranges) {
    return ranges * Patches(problem) * kWarpThreads * int64_t{sizeof(float4)};
  }

  // A patch is one MMA's result: a strip of an octet.
  static int64_t Patches(const Problem& problem) {
    return CeilDiv(problem.m(), kOctetRows) * CeilDiv(problem.n(), kStripChannels);
  }

  // `workspace` is null unless K is split.
  Destination(const Problem& problem, std::byte* workspace)
      : output_(problem),
        partial_sums_(reinterpret_cast<float4*>(workspace)),
        patches_(Patches(problem)),
        strips_(static_cast<int>(CeilDiv(problem.n(), kStripChannels))) {}

  __device__ int rows() const { return output_.rows(); }
  __device__ int columns() const { return output_.columns(); }

  // Takes one range's sums for the strip from (`row`, `channel`) on.
  template <int kRows>
  __device__ void Take(const Sums<kRows>& sums, int range, int row, int channel) const {
    if (row >= rows() || channel >= columns()) return;
    if (partial_sums_ == nullptr) return Finish(sums, row, channel);
#pragma unroll
    for (int i = 0; i < kRows / kOctetRows; ++i) {
      const int64_t patch = int64_t{row / kOctetRows + i} * strips_ + channel / kStripChannels;
      if (OwnRow(row + i * kOctetRows) < rows()) *PartialSums(range, patch) = sums.Octet(i);
    }
  }

  // Once every range has been taken, a warp adds up one patch, from the first range to the last.
  __device__ void AddRanges(int ranges, int64_t patch) const {
    if (patch >= patches_) return;
    const int row = static_cast<int>(patch / strips_) * kOctetRows;
    float4 total = {};
    if (OwnRow(row) < rows()) {
      constexpr int kLoads = 8;  // In flight together.
#pragma unroll 1
      for (int first = 0; first < ranges; first += kLoads) {
        float4 parts[kLoads];
#pragma unroll
        for (int i = 0; i < kLoads; ++i)
          parts[i] = first + i < ranges ? *PartialSums(first + i, patch) : float4{};
#pragma unroll
        for (const float4& part : parts) {
          total = {total.x + part.x, total.y + part.y, total.z + part.z, total.w + part.w};
        }
      }
    }
    Sums<kOctetRows> sums;
    sums.SetOctet(0, total);
    Finish(sums, row, static_cast<int>(patch % strips_) * kStripChannels);
  }

 private:
  // The first of this thread's two rows of an octet.
  __device__ static int OwnRow(int octet_row) { return octet_row + LaneIndex() % 4 * 2; }

  // The workspace is [range][patch][thread], so a warp's accesses are contiguous.
  __device__ float4* PartialSums(int range, int64_t patch) const {
    return partial_sums_ + (range * patches_ + patch) * kWarpThreads + LaneIndex();
  }

  template <int kRows>
  __device__ void Finish(const Sums<kRows>& sums, int row, int channel) const {
    const int own_channel = channel + LaneIndex() / 4;
    const float2 bias = {output_.Bias(own_channel), output_.Bias(own_channel + 8)};
    const float alpha = output_.RowFactor(0);  // A has no scales.
    float4 octets[kRows / kOctetRows];
#pragma unroll
    for (int i = 0; i < kRows / kOctetRows; ++i)
      octets[i] = Output::Scale(sums.Octet(i), {alpha, alpha}, bias);
    if (output_.needs_completing()) output_.Complete(octets, row, channel);
    output_.Store(octets, row, channel);
  }

  Output output_;
  float4* partial_sums_;
  int64_t patches_;
  int strips_;
};

}  // namespace gemmd::sm80
