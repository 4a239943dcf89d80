// Compiled once for each tile that bench/CMakeLists.txt lists.
#include "bench/cutlass/collective.h"
#include "bench/cutlass/weight_layout.cuh"
#include "cutlass/epilogue/collective/collective_builder.hpp"
#include "cutlass/gemm/collective/collective_builder.hpp"
#include "cutlass/gemm/device/gemm_universal_adapter.h"
#include "cutlass/gemm/kernel/gemm_universal.hpp"
#include "cutlass/util/packed_stride.hpp"

namespace gemmd::bench {

// As in our kernels, the operands are swapped: the weight is the first.
template <int kChannels, int kRows, int kCluster, bool kSplitsK>
struct Instantiation {
  static constexpr int kGroupSize = 128;
  static constexpr bool kCooperative = kChannels > 64;
  using Arch = cutlass::arch::Sm90;
  using TensorCores = cutlass::arch::OpClassTensorOp;
  using ByColumn = cutlass::layout::ColumnMajor;
  using Tile = cute::Shape<cute::Int<kChannels>, cute::Int<kRows>, cute::Int<kGroupSize>>;
  using Cluster = cute::Shape<cute::Int<kCluster>, cute::_1, cute::_1>;

  using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
      Arch, TensorCores, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float, float, void,
      ByColumn, 8, cutlass::bfloat16_t, ByColumn, 8,
      std::conditional_t<kCooperative, cutlass::epilogue::TmaWarpSpecializedCooperative,
                         cutlass::epilogue::TmaWarpSpecialized>>::CollectiveOp;
  using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
      Arch, TensorCores, cute::tuple<cutlass::int4b_t, ScaleTable>, decltype(ShuffledLayout(0, 0)), 32,
      CutlassFloat8, ByColumn, 16, float, Tile, Cluster,
      cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>,
      std::conditional_t<kCooperative, cutlass::gemm::KernelTmaWarpSpecializedCooperative,
                         cutlass::gemm::KernelTmaWarpSpecializedPingpong>>::CollectiveOp;
  using Kernel = cutlass::gemm::kernel::GemmUniversal<
      cute::Shape<int, int, int, int>, Mainloop, Epilogue,
      std::conditional_t<kSplitsK, cutlass::gemm::StreamKScheduler, void>>;
  using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

  static bool Launch(const CollectiveCall& call) {
    const auto packed = [](auto stride, int rows, int columns) {
      return cutlass::make_cute_packed_stride(stride, {rows, columns, 1});
    };
    const auto result_stride = packed(typename Kernel::StrideD{}, call.n, call.m);
    typename Gemm::Arguments arguments{
        cutlass::gemm::GemmUniversalMode::kGemm,
        {call.n, call.m, call.k, 1},
        {static_cast<const cutlass::int4b_t*>(call.weights), ShuffledLayout(call.n, call.k),
         static_cast<const CutlassFloat8*>(call.activations),
         packed(typename Kernel::StrideB{}, call.m, call.k), static_cast<const ScaleTable*>(call.scales),
         packed(typename Mainloop::StrideScale{}, call.n, call.k / kGroupSize), kGroupSize},
        {{call.alpha, 0},
         nullptr,
         result_stride,
         static_cast<cutlass::bfloat16_t*>(call.result),
         result_stride}};
    arguments.hw_info.sm_count = call.processors;
    if constexpr (kSplitsK) arguments.scheduler.splits = call.splits;
    return Gemm::can_implement(arguments) == cutlass::Status::kSuccess &&
           Gemm::get_workspace_size(arguments) <= call.workspace_bytes &&
           Gemm().run(arguments, call.workspace, call.stream, nullptr, call.overlap) ==
               cutlass::Status::kSuccess;
  }

  static bool Register() noexcept {
    Collectives().push_back({kRows, kSplitsK, Launch});
    return true;
  }
};

[[maybe_unused]] static const bool kRegistered =
    Instantiation<GEMMD_CHANNELS, GEMMD_ROWS, GEMMD_CLUSTER, GEMMD_SPLITS_K>::Register();

}  // namespace gemmd::bench
