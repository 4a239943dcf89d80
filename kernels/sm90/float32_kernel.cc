#include "kernels/sm90/float32_kernel.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/mma/operands.h"
#include "kernels/ops/ops.h"
#include "kernels/sm90/dense_launch.h"
#include "tensor/text.h"

namespace gemmd::sm90 {
namespace {

// Below this, a plain FP32 sum has had too few roundings for ours to be as accurate.
constexpr int64_t kShortestK = 1024;
// Past this, the slices of a product have too few rows to fill the GPU.
constexpr int64_t kLongestK = 65536;
constexpr int64_t kLargestB = 256 * kMiB;  // Elements. Its pieces take 1.5 GiB while the product runs.

// Nanoseconds on an H100.
constexpr double kStart = 25000;  // Two splits, and the wait for their verdict.
constexpr double kSplitElement = 0.0036;
constexpr double kTileStep = 2150;  // 128×128×64.

class Float32Kernel final : public Kernel {
 public:
  Float32Kernel(const DeviceInfo& device, std::unique_ptr<Kernel> fallback)
      : processors_(device.processors), fallback_(std::move(fallback)) {}

  std::string_view name() const override { return "sm90_fp32"; }
  std::string_view description() const override {
    return "FP32 at full accuracy, as three BF16 pieces of each operand";
  }

  std::vector<Example> Examples() const override {
    return {{{{DType::kFloat32, {130, 1030}}, {DType::kFloat32, {1030, 70}}}, {}}};
  }

  absl::StatusOr<Plan> MakePlan(const Problem& problem) const override {
    if (problem.a.dtype != DType::kFloat32 || problem.b.dtype != DType::kFloat32) {
      return Invalid("a and b must both be float32, not ", problem.a.dtype, " and ", problem.b.dtype);
    }
    ABSL_RETURN_IF_ERROR(CheckSizesAndResult(problem));
    if (problem.k() < kShortestK || problem.k() > kLongestK)
      return Invalid("K must be from ", kShortestK, " to ", kLongestK);
    if (problem.n() * problem.k() > kLargestB) return Invalid("b may have at most 2^28 elements");
    const int64_t waves = CeilDiv(TileGrid(problem.m(), problem.n(), {.tall = false}).tiles(), processors_);
    return Plan{.kernel = this,
                .nanoseconds =
                    kStart + kSplitElement * static_cast<double>((problem.m() + problem.n()) * problem.k()) +
                    kTileStep * static_cast<double>(waves * CeilDiv(problem.k(), kPieceRun))};
  }

  absl::Status Run(const Problem& problem, const Plan& /*plan*/, Stream& stream,
                   Workspace& workspace) const override {
    ABSL_ASSIGN_OR_RETURN(std::byte* const verdict, workspace.Take(1));
    ABSL_RETURN_IF_ERROR(stream.Zero(verdict, 1));
    const auto split = [&](const TensorView& lines) -> absl::StatusOr<TensorView> {
      const int64_t length = RoundUp(lines.columns, kPieceRun) * kFloat32Pieces;
      TensorView pieces = TensorView::Dense(DType::kBFloat16, nullptr, lines.rows, length, length);
      ABSL_ASSIGN_OR_RETURN(pieces.data, workspace.Take(ByteCount(pieces.dtype, lines.rows * length)));
      ABSL_RETURN_IF_ERROR(SplitFloat32(stream, lines, pieces, reinterpret_cast<bool*>(verdict)));
      return pieces;
    };
    Problem in_pieces = problem;
    ABSL_ASSIGN_OR_RETURN(in_pieces.a, split(problem.a));
    ABSL_ASSIGN_OR_RETURN(const TensorView b, split(problem.b.Transposed()));
    in_pieces.b = b.Transposed();

    bool out_of_range = false;
    absl::Status status = stream.Copy(&out_of_range, verdict, 1);
    status.Update(stream.Synchronize());
    ABSL_RETURN_IF_ERROR(status);
    if (out_of_range) return fallback_->Run(problem, {.kernel = fallback_.get()}, stream, workspace);

    const TileGrid grid(problem.m(), problem.n(), {.tall = false});
    const int blocks = static_cast<int>(std::min<int64_t>(grid.tiles(), processors_));
    const int cluster = grid.across % 2 == 0 && blocks % 2 == 0 ? 2 : 1;
    return LaunchPieces(
        in_pieces, {.clusters = blocks / cluster, .ranges = cluster, .paired = cluster == 2, .tall = false},
        {stream, workspace});
  }

 private:
  int processors_;
  std::unique_ptr<Kernel> fallback_;
};

}  // namespace

std::unique_ptr<Kernel> MakeFloat32Kernel(const DeviceInfo& device, std::unique_ptr<Kernel> fallback) {
  return std::make_unique<Float32Kernel>(device, std::move(fallback));
}

}  // namespace gemmd::sm90
