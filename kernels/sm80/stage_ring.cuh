// The stages of shared memory through which a block's operands pass.
#pragma once

#include "kernels/sm80/activations.cuh"

namespace gemmd::sm80 {

// A stage holds one step of K: the activations, and then the weights. One stage is read while the others are
// being filled. Steps past the end of the range are filled with zeros, so a main loop has no tail.
//
// Every thread of the block calls Advance and then Refill, once for each step.
template <typename Tiling, typename Weights>
class StageRing {
 public:
  static constexpr int kStageBytes = Activations<Tiling>::kBytes + Weights::kBytes;
  static constexpr int kBytes = Tiling::kStages * kStageBytes;

  __device__ StageRing(uint32_t memory, Activations<Tiling>& activations, Weights& weights)
      : memory_(memory), activations_(activations), weights_(weights) {
#pragma unroll 1
    for (free_ = 0; free_ < kLastStage; free_ += kStageBytes) Refill();
  }

  // Gives up the current stage, and waits for the next.
  __device__ void Advance() {
    WaitForCopies<Tiling::kStages - 2>();
    __syncthreads();
    free_ = current_;
    current_ = current_ == kLastStage ? 0 : current_ + kStageBytes;
  }

  // Requests a step for the stage that was given up.
  __device__ void Refill() {
    activations_.CopyNext(memory_ + free_);
    weights_.CopyNext(memory_ + free_ + Activations<Tiling>::kBytes);
    CommitCopies();
  }

  // No copy may outlive its block.
  __device__ void Drain() const { WaitForCopies<0>(); }

  __device__ auto LoadActivations(int mma) const { return activations_.Load(memory_ + current_, mma); }
  __device__ uint32_t weights() const { return memory_ + current_ + Activations<Tiling>::kBytes; }

 private:
  static constexpr uint32_t kLastStage = kBytes - kStageBytes;

  uint32_t memory_;
  Activations<Tiling>& activations_;
  Weights& weights_;
  uint32_t current_ = kLastStage;
  uint32_t free_;
};

}  // namespace gemmd::sm80
