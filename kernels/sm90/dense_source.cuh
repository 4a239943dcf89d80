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

// The weight is N×K if kKMajor, and otherwise K×N. As with activations, an N×K weight's last box is shorter,
// and the channels that it lacks hold anything.
template <bool kKMajor>
class DenseSource {
 public:
  static absl::StatusOr<DenseSource> Of(const Problem& problem) {
    const TensorView stored = kKMajor ? problem.b.Transposed() : problem.b;
    DenseSource source(problem);
    ABSL_ASSIGN_OR_RETURN(source.whole_, DescribeBoxes(stored, kTileChannels));
    if (source.short_tile_ >= 0) {
      ABSL_ASSIGN_OR_RETURN(source.last_, DescribeBoxes(stored, source.last_box_rows_));
    }
    return source;
  }

  __host__ __device__ const WeightSteps& shape() const { return shape_; }

  __device__ void PrefetchDescriptor() const {
    sm90::PrefetchDescriptor(whole_);
    if (short_tile_ >= 0) sm90::PrefetchDescriptor(last_);
  }

  // What one step of this tile counts on a barrier.
  __device__ int StepBytes(int tile) const {
    return tile == short_tile_ ? last_box_rows_ * kSwizzleBytes : kDenseSlotBytes;
  }

  __device__ void Request(std::byte* slot, int tile, int first_step, int count, Barrier& barrier,
                          CacheHint hint) const {
#pragma unroll 1
    for (int step = first_step; step < first_step + count; ++step, slot += kDenseSlotBytes) {
      BoxLoad(slot, Map(tile), Column(tile, step), Row(tile, step), barrier, /*to_pair=*/false, hint);
    }
  }

  __device__ void PrefetchToL2(int tile, int first_step, int count, CacheHint /*hint*/) const {
#pragma unroll 1
    for (int step = first_step; step < first_step + count; ++step)
      cute::SM90_TMA_LOAD_2D::PREFETCH::copy(&Map(tile), Column(tile, step), Row(tile, step));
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
  explicit DenseSource(const Problem& problem)
      : shape_(DenseSteps(problem)),
        channel_scales_(Epilogue::Of(problem, false, HasOuterScales(problem.b.Transposed())).b_scales),
        row_blocks_(problem.a),
        channel_blocks_(problem.b.Transposed()),
        last_channel_(static_cast<int>(problem.n() - 1)),
        last_box_rows_(kKMajor ? last_channel_ % kTileChannels + 1 : kTileChannels),
        short_tile_(last_box_rows_ < kTileChannels ? last_channel_ / kTileChannels : -1) {}

  __device__ const CUtensorMap& Map(int tile) const { return tile == short_tile_ ? last_ : whole_; }
  __device__ static int Column(int tile, int step) { return (kKMajor ? step : tile) * kSwizzleBytes; }
  __device__ static int Row(int tile, int step) { return (kKMajor ? tile : step) * kTileChannels; }

  CUtensorMap whole_{};
  CUtensorMap last_{};
  WeightSteps shape_;
  Strided channel_scales_;
  BlockScales row_blocks_;
  BlockScales channel_blocks_;
  int last_channel_;
  int last_box_rows_;
  int short_tile_;  // Or -1.
};

}  // namespace gemmd::sm90
