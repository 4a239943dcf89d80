#include <cstdint>

#include "absl/strings/str_cat.h"
#include "cutlass/epilogue/collective/collective_builder.hpp"
#include "cutlass/gemm/collective/collective_builder.hpp"
#include "cutlass/gemm/device/gemm_universal_adapter.h"
#include "cutlass/gemm/kernel/gemm_universal.hpp"

// CuTe's mma_traits_sm100.hpp makes this warning an error, and leaves it so for whatever follows.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#include "kernels/device/cuda_status.h"
#include "kernels/sm100/sums.h"

namespace gemmd::sm100 {
namespace {

template <typename Element>
constexpr int kAlignedElements = kRowAlignmentBytes / sizeof(Element);

// Each SM of a pair loads half of a tile's rows of A and half of its rows of the weight, and one of them
// issues the MMAs for both. An SM's 128×256 sums take half of its tensor memory, so one tile is stored while
// the next is summed. K is never split, so a row's bits do not depend on M.
template <typename Element>
struct Collectives {
  using Arch = cutlass::arch::Sm100;
  using TensorCores = cutlass::arch::OpClassTensorOp;
  using ByRow = cutlass::layout::RowMajor;
  // A stage holds 128 bytes of each row: the width of the widest swizzle.
  using Tile = cute::Shape<cute::Int<kTileSide>, cute::Int<kTileSide>, cute::Int<128 / sizeof(Element)>>;
  using Pair = cute::Shape<cute::_2, cute::_1, cute::_1>;

  // With no C and the default alpha of 1, it stores the sums as they are.
  using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
      Arch, TensorCores, Tile, Pair, cutlass::epilogue::collective::EpilogueTileAuto, float, float, void,
      ByRow, kAlignedElements<float>, float, ByRow, kAlignedElements<float>,
      cutlass::epilogue::TmaWarpSpecialized2Sm>::CollectiveOp;
  // The builder names B's layout as that of a K×N matrix, so an N×K weight is column-major.
  using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
      Arch, TensorCores, Element, ByRow, kAlignedElements<Element>, Element, cutlass::layout::ColumnMajor,
      kAlignedElements<Element>, float, Tile, Pair,
      cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>,
      cutlass::gemm::KernelTmaWarpSpecialized2SmSm100>::CollectiveOp;
  using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
      cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue>>;
};

// By (row, column, matrix). The 1 is part of the type, so a layout that disagreed would not compile.
cute::Stride<int64_t, cute::_1, int64_t> StrideOf(const TensorView& view) { return {view.pitch, {}, 0}; }

// CUTLASS's can_implement looks at sizes only, and it launches even if the driver has refused a descriptor.
bool HasAlignedRows(const TensorView& view) {
  return !view.transposed && ByteCount(view.dtype, view.pitch) % kRowAlignmentBytes == 0 &&
         reinterpret_cast<uintptr_t>(view.origin()) % kRowAlignmentBytes == 0;
}

template <typename Element>
absl::Status Launch(Stream& stream, const TensorView& a, const TensorView& weight, const TensorView& sums) {
  using Gemm = Collectives<Element>::Gemm;
  const typename Gemm::Arguments arguments{
      .mode = cutlass::gemm::GemmUniversalMode::kGemm,
      .problem_shape = {static_cast<int>(a.rows), static_cast<int>(weight.rows), static_cast<int>(a.columns),
                        1},
      .mainloop = {.ptr_A = static_cast<const Element*>(a.origin()),
                   .dA = StrideOf(a),
                   .ptr_B = static_cast<const Element*>(weight.origin()),
                   .dB = StrideOf(weight)},
      .epilogue = {.ptr_D = static_cast<float*>(sums.origin()), .dD = StrideOf(sums)}};
  // The hardware hands out the tiles (cluster launch control), so the scheduler needs no workspace.
  if (!HasAlignedRows(a) || !HasAlignedRows(weight) || !HasAlignedRows(sums) ||
      Gemm::can_implement(arguments) != cutlass::Status::kSuccess ||
      Gemm::get_workspace_size(arguments) != 0) {
    return absl::InternalError(absl::StrCat("CUTLASS cannot run the ", a.rows, "×", weight.rows, "×",
                                            a.columns, " product that was planned"));
  }
  const cutlass::Status status = Gemm().run(arguments, /*workspace=*/nullptr, stream.ForLaunch());
  if (status == cutlass::Status::kSuccess) return absl::OkStatus();
  // CUTLASS has cleared CUDA's own error, but CudaStatus still finds out whether the context is poisoned.
  return CudaStatus(cudaErrorUnknown,
                    absl::StrCat("launching a Blackwell kernel (", cutlassGetStatusString(status), ")"));
}

}  // namespace

absl::Status LaunchSums(Stream& stream, const TensorView& a, const TensorView& weight,
                        const TensorView& sums) {
  return a.dtype == DType::kBFloat16 ? Launch<cutlass::bfloat16_t>(stream, a, weight, sums)
                                     : Launch<cutlass::float_e4m3_t>(stream, a, weight, sums);
}

}  // namespace gemmd::sm100
