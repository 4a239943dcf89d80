// The rows of A, which are every MMA's second operand.
#pragma once

#include "kernels/sm80/box.cuh"
#include "kernels/sm80/tiling.cuh"

namespace gemmd::sm80 {

// A warp's rows, over one MMA's K.
template <int kOctets>
struct ActivationFragments {
  template <typename Element>
  __device__ void MultiplyInto(const WeightFragment& weights, Sums<kOctets * kOctetRows>& sums) const {
#pragma unroll
    for (int i = 0; i < kOctets; ++i) sums.SetOctet(i, Mma<Element>(weights, octets[i], sums.Octet(i)));
  }

  uint2 octets[kOctets];
};

template <typename Tiling>
class Activations {
  using Shape = Box<Tiling::kRows, Tiling::kStepK>;

 public:
  using Fragments = ActivationFragments<Tiling::kOctets>;
  static constexpr int kBytes = Shape::kBytes;

  __device__ Activations(const Matrix& a, int m, const Work& work)
      : copier_(a, work.first_row, work.first_k, m, work.end_k), reader_(Tiling::WarpRow(), 0) {}

  __device__ void CopyNext(uint32_t box) { copier_.CopyNext(box); }

  // For the MMA with this index in its step.
  __device__ Fragments Load(uint32_t box, int mma) const {
    Fragments fragments;
#pragma unroll
    for (int i = 0; i < Tiling::kOctets; i += 2) {
      const uint4 square = reader_.Load(box, i * kOctetRows, mma * kMmaK);
      fragments.octets[i] = {square.x, square.y};
      fragments.octets[i + 1] = {square.z, square.w};
    }
    return fragments;
  }

 private:
  BoxCopier<Shape, Tiling::kThreads, false> copier_;
  BoxReader<Shape, Quarters::kAcrossFirst> reader_;
};

}  // namespace gemmd::sm80
