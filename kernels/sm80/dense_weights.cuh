// BF16 or FP16 weights, and a warp's walk along K with them.
//
// Every kind of weights has the same face. `Source` describes them to the kernel, CopyNext requests a step
// of kBytes, and Accumulate is the main loop.
#pragma once

#include "kernels/sm80/stage_ring.cuh"

namespace gemmd::sm80 {

// The weight is stored N×K, or with kByK, K×N. Then ldmatrix transposes it.
template <typename Element, typename Tiling, bool kByK>
class DenseWeights {
  using Shape = std::conditional_t<kByK, Box<Tiling::kStepK, Tiling::kChannels>,
                                   Box<Tiling::kChannels, Tiling::kStepK>>;

 public:
  using Source = Matrix;
  using Ring = StageRing<Tiling, DenseWeights>;
  static constexpr int kBytes = Shape::kBytes;

  __device__ DenseWeights(const Matrix& b, int n, const Work& work)
      : copier_(kByK ? Copier(b, work.first_k, work.first_channel, work.end_k, n)
                     : Copier(b, work.first_channel, work.first_k, n, work.end_k)),
        reader_(kByK ? Reader(0, Tiling::WarpChannel()) : Reader(Tiling::WarpChannel(), 0)) {}

  __device__ void CopyNext(uint32_t box) { copier_.CopyNext(box); }

  // Each MMA's operands are loaded while the one before it runs, also from one stage to the next.
  __device__ void Accumulate(Ring& ring, int steps, Tiling::WarpSums& sums) const {
    ring.Advance();
    Fragments next = Load(ring, 0);
    ring.Refill();
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
#pragma unroll
      for (int mma = 1; mma <= kStepMmas; ++mma) {
        const Fragments current = next;
        if (mma == kStepMmas) ring.Advance();
        next = Load(ring, mma % kStepMmas);
        if (mma == kStepMmas) ring.Refill();
#pragma unroll
        for (int strip = 0; strip < Tiling::kStrips; ++strip) {
          current.activations.template MultiplyInto<Element>(current.weights[strip], sums[strip]);
        }
      }
    }
  }

 private:
  using Copier = BoxCopier<Shape, Tiling::kThreads, kByK>;
  using Reader = BoxReader<Shape, kByK ? Quarters::kAcrossFirstTransposed : Quarters::kDownFirst>;
  static constexpr int kStepMmas = Tiling::kStepK / kMmaK;

  struct Fragments {
    Activations<Tiling>::Fragments activations;
    WeightFragment weights[Tiling::kStrips];
  };

  __device__ Fragments Load(const Ring& ring, int mma) const {
    Fragments fragments{.activations = ring.LoadActivations(mma)};
#pragma unroll
    for (int strip = 0; strip < Tiling::kStrips; ++strip) {
      const int channel = strip * Tiling::kStripStride;
      const int k = mma * kMmaK;
      const uint4 square = reader_.Load(ring.weights(), kByK ? k : channel, kByK ? channel : k);
      fragments.weights[strip] = {{square.x, square.y, square.z, square.w}};
    }
    return fragments;
  }

  Copier copier_;
  Reader reader_;
};

}  // namespace gemmd::sm80
