// The barriers of a ring of shared-memory stages, which some threads fill and some warps drain.
#pragma once

#include "kernels/sm90/ptx.cuh"

namespace gemmd::sm90 {

// Each thread has its own copy, and walks the stages in order.
class StageRing {
 public:
  // `barriers` has room for two to a stage. The two blocks of a `paired` cluster help to fill each other's
  // stages, so a stage is drained only when both have read theirs.
  __device__ StageRing(Barrier* barriers, int stages, uint32_t stage_bytes, bool paired = false)
      : barriers_(barriers), stages_(stages), stage_bytes_(stage_bytes), paired_(paired) {}

  // Called by one thread of each of `warps` warps. They share the work, because each barrier takes 50 ns.
  __device__ void Initialize(int warp, int warps, int filling_threads, int draining_warps) const {
#pragma unroll 1
    for (int stage = warp; stage < stages_; stage += warps) {
      barriers_[2 * stage].init(filling_threads);
      barriers_[2 * stage + 1].init(draining_warps * (kWarpThreads + int{paired_}));
    }
  }

  // Of the current stage from the first, in bytes.
  __device__ uint32_t offset() const { return offset_; }
  // Completes when the stage's copies have landed.
  __device__ Barrier& filled() const { return barriers_[2 * stage_]; }

  // Called by a whole warp, and the same for all of it.
  __device__ bool IsFilled() const { return __all_sync(~0U, filled().test_wait(lap_)); }
  __device__ void WaitUntilFilled() const { filled().wait(lap_); }
  // Returns at once on the first lap.
  __device__ void WaitUntilDrained() const { drained().wait(lap_ ^ 1); }

  // Called by every thread of each draining warp, when it has read the stage for the last time.
  __device__ void Release() const {
    drained().arrive();
    if (paired_ && cute::elect_one_sync()) drained().arrive(blockIdx.x % 2 ^ 1);
  }

  __device__ void Advance() {
    offset_ += stage_bytes_;
    if (++stage_ < stages_) return;
    stage_ = 0;
    offset_ = 0;
    lap_ ^= 1;
  }

 private:
  __device__ Barrier& drained() const { return barriers_[2 * stage_ + 1]; }

  Barrier* barriers_;
  int stages_;
  uint32_t stage_bytes_;
  bool paired_;
  int stage_ = 0;
  uint32_t offset_ = 0;
  uint32_t lap_ = 0;
};

}  // namespace gemmd::sm90
