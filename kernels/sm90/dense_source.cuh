// Requests a dense weight's steps for shared memory. A step is one box: 128 bytes of K for 64 channels.
#pragma once

#include "absl/status/status_macros.h"
#include "kernels/epilogue.h"
#include "kernels/sm90/dense_launch.h"
#include "kernels/sm90/tensor_map.h"
#include "kernels/sm90/wgmma.cuh"

namespace gemmd::sm90 {

// An operand's scales in blocks of 128×128, by line (row of A or channel of B) and step.
class BlockScales {
 public:
  // `lines` has K along its columns. Any other kind of scale counts as 1.
  explicit BlockScales(const TensorView& lines) {
    if (HasOuterScales(lines)) return;
    const int64_t across = CeilDiv(lines.stored_columns, kScaleBlock);
    scales_ = static_cast<const float*>(lines.scales) + lines.first_row / kScaleBlock * across;
    across_ = static_cast<int>(across);
    last_line_ = static_cast<int>(lines.rows - 1);
  }

  __device__ float At(int line, int step) const {
    return scales_ == nullptr ? 1 : scales_[int64_t{min(line, last_line_) / kScaleBlock} * across_ + step];
  }

 private:
  const float* scales_ = nullptr;
  int across_ = 0;
  int last_line_ = 0;
};

// The weight is N×K if kKMajor, and otherwise K×N.
template <bool kKMajor>
class DenseSource {
 public:
  static absl::StatusOr<DenseSource> Of(const Problem& problem) {
    ABSL_ASSIGN_OR_RETURN(const CUtensorMap map,
                          DescribeBoxes(kKMajor ? problem.b.Transposed() : problem.b, kTileChannels));
    return DenseSource(problem, map);
  }

  __host__ __device__ const WeightSteps& shape() const { return shape_; }

  __device__ void PrefetchDescriptor() const { sm90::PrefetchDescriptor(map_); }

  // Counts `count` slots' bytes on `barrier`.
  __device__ void Request(std::byte* slot, int tile, int first_step, int count, Barrier& barrier,
                          CacheHint hint) const {
#pragma unroll 1
    for (int step = first_step; step < first_step + count; ++step, slot += kDenseSlotBytes) {
      BoxLoad(slot, map_, Column(tile, step), Row(tile, step), barrier, /*to_pair=*/false, hint);
    }
  }

  __device__ void PrefetchToL2(int tile, int first_step, int count, CacheHint /*hint*/) const {
#pragma unroll 1
    for (int step = first_step; step < first_step + count; ++step)
      cute::SM90_TMA_LOAD_2D::PREFETCH::copy(&map_, Column(tile, step), Row(tile, step));
  }

  // Those of a consumer thread's two channels.
  __device__ float2 ChannelScales(int tile) const {
    const int channel = tile * kTileChannels + FirstChannel(FreshThreadIndex() % kWarpgroupThreads);
    return {channel_scales_.LoadOr<float>(1, 0, min(channel, last_channel_), 0),
            channel_scales_.LoadOr<float>(1, 0, min(channel + 8, last_channel_), 0)};
  }
  __device__ const BlockScales& row_blocks() const { return row_blocks_; }
  __device__ const BlockScales& channel_blocks() const { return channel_blocks_; }

 private:
  DenseSource(const Problem& problem, const CUtensorMap& map)
      : map_(map),
        shape_(DenseSteps(problem)),
        channel_scales_(Epilogue::Of(problem, false, HasOuterScales(problem.b.Transposed())).b_scales),
        row_blocks_(problem.a),
        channel_blocks_(problem.b.Transposed()),
        last_channel_(static_cast<int>(problem.n() - 1)) {}

  __device__ static int Column(int tile, int step) { return (kKMajor ? step : tile) * kSwizzleBytes; }
  __device__ static int Row(int tile, int step) { return (kKMajor ? tile : step) * kTileChannels; }

  CUtensorMap map_;
  WeightSteps shape_;
  Strided channel_scales_;
  BlockScales row_blocks_;
  BlockScales channel_blocks_;
  int last_channel_;
};

}  // namespace gemmd::sm90
