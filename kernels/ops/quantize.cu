// Quantization of activations and of uploaded weights.
#include <cub/block/block_reduce.cuh>

#include "absl/status/status_macros.h"
#include "kernels/ops/for_each.cuh"
#include "kernels/ops/ops.h"
#include "tensor/quantize.h"

namespace gemmd {
namespace {

constexpr int kRowThreads = 512;

// The threads that share a row: one on the CPU, a block on a GPU.
struct Alone {
  static constexpr int kSize = 1;
  GEMMD_HOST_DEVICE static int rank() { return 0; }
  GEMMD_HOST_DEVICE static float Extreme(float own) { return own; }
};

struct WholeBlock {
  static constexpr int kSize = kRowThreads;
  __device__ static int rank() { return static_cast<int>(threadIdx.x); }
  __device__ static float Extreme(float own) {
    __shared__ float shared_extreme;
    const float extreme =
        cub::BlockReduce<float, kSize>().Reduce(own, [](float a, float b) { return FurtherFromZero(a, b); });
    if (rank() == 0) shared_extreme = extreme;
    __syncthreads();
    return shared_extreme;
  }
};

struct RowQuantizer {
  template <typename Team>
  GEMMD_HOST_DEVICE void Quantize(int64_t line) const {
    const int64_t first = from.Index(line / rows, line % rows, 0);
    Float8E4M3* codes = static_cast<Float8E4M3*>(to.data) + line * to.row_stride;
    VisitElements(from.dtype, from.data, [&](const auto* elements) {
      const auto value = [&](int64_t column) {
        return ScalarCast<float>(elements[first + column * from.column_stride]);
      };
      float extreme = 0;
      for (int64_t column = Team::rank(); column < columns; column += Team::kSize) {
        extreme = FurtherFromZero(extreme, value(column));
      }
      const float scale = Float8Scale(Team::Extreme(extreme));
      if (Team::rank() == 0) scales[line] = scale;
      for (int64_t column = Team::rank(); column < columns; column += Team::kSize) {
        codes[column] = QuantizeFloat8(value(column), scale);
      }
    });
  }

  Strided from;
  Strided to;
  float* scales;
  int64_t rows;
  int64_t columns;
};

__global__ void __launch_bounds__(kRowThreads) QuantizeRowsKernel(RowQuantizer quantizer, int64_t lines) {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();  // The product that follows can already fetch its weights.
#endif
  for (int64_t line = blockIdx.x; line < lines; line += gridDim.x) quantizer.Quantize<WholeBlock>(line);
}

struct GroupScaler {
  GEMMD_HOST_DEVICE void operator()(int64_t /*matrix*/, int64_t row, int64_t group) const {
    float extreme = 0;
    for (int64_t column = group * group_size; column < (group + 1) * group_size && column < columns;
         ++column) {
      extreme = FurtherFromZero(extreme, from.Load<float>(0, row, column));
    }
    scales[row * groups + group] = Int4Scale(extreme);
  }

  Strided from;
  BFloat16* scales;
  int64_t columns;
  int64_t group_size;
  int64_t groups;
};

struct PairQuantizer {
  GEMMD_HOST_DEVICE void operator()(int64_t /*matrix*/, int64_t row, int64_t pair) const {
    const BFloat16 scale = scaler.scales[row * scaler.groups + 2 * pair / scaler.group_size];
    const auto nibble = [&](int64_t column) {
      return column < scaler.columns ? QuantizeInt4(scaler.from.Load<float>(0, row, column), scale) : 0;
    };
    values[row * CeilDiv(scaler.columns, 2) + pair] =
        static_cast<uint8_t>(nibble(2 * pair) | nibble(2 * pair + 1) << 4);
  }

  GroupScaler scaler;
  uint8_t* values;
};

}  // namespace

absl::Status QuantizeRows(Stream& stream, int64_t matrices, const TensorView& from, const TensorView& to) {
  const RowQuantizer quantizer{Strided::Of(from), Strided::Of(to), static_cast<float*>(to.scales), from.rows,
                               from.columns};
  const int64_t lines = matrices * from.rows;
  if (cudaStream_t gpu = stream.ForLaunch(); gpu != nullptr && lines > 0) {
    QuantizeRowsKernel<<<std::min<int64_t>(lines, 1 << 16), kRowThreads, 0, gpu>>>(quantizer, lines);
    return CudaStatus(cudaGetLastError(), "launching the FP8 quantizer");
  }
  for (int64_t line = 0; line < lines; ++line) quantizer.Quantize<Alone>(line);
  return absl::OkStatus();
}

absl::Status QuantizeGroups(Stream& stream, const TensorView& from, int64_t group_size,
                            const PerPart<void*>& to) {
  const GroupScaler scaler{Strided::Of(from), static_cast<BFloat16*>(to[Part::kScales]), from.columns,
                           group_size, CeilDiv(from.columns, group_size)};
  ABSL_RETURN_IF_ERROR(ForEachElement(stream, {1, from.rows, scaler.groups}, scaler));
  return ForEachElement(stream, {1, from.rows, CeilDiv(from.columns, 2)},
                        PairQuantizer{scaler, static_cast<uint8_t*>(to[Part::kValues])});
}

}  // namespace gemmd
