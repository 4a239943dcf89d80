#include "client/cli/load/answer_key.h"

#include <algorithm>
#include <limits>

#include "tensor/random.h"
#include "tensor/reference.h"

namespace gemmd::load {
namespace {

// Enough that neighbours in a batch differ, unless the reference would take more than a second or so.
constexpr int64_t kMostDistinctRows = 67;
constexpr int64_t kReferenceMultiplications = int64_t{1} << 29;
constexpr int64_t kMostJudgedRows = 64;

}  // namespace

Tensor CycleRows(const Tensor& matrix, int64_t first, int64_t count) {
  const TensorSpec& spec = matrix.spec();
  const int64_t row_bytes = ByteCount(spec.dtype, spec.columns());
  absl::Cord bytes;
  for (int64_t done = 0; done < count;) {
    const int64_t row = (first + done) % spec.rows();
    const int64_t rows = std::min(count - done, spec.rows() - row);
    bytes.Append(matrix.part(Part::kValues).Subcord(row * row_bytes, rows * row_bytes));
    done += rows;
  }
  return Tensor::Create({spec.dtype, {count, spec.columns()}}, {bytes}).value();
}

absl::StatusOr<AnswerKey> AnswerKey::Create(DType input_dtype, const Tensor& weight, MatmulOptions options) {
  const int64_t affordable = kReferenceMultiplications / std::max<int64_t>(weight.spec().elements(), 1);
  // An odd count cannot hide rows that are a whole tile out of place.
  const int64_t rows = std::clamp<int64_t>(affordable | 1, 3, kMostDistinctRows);
  Tensor inputs = RandomTensor({input_dtype, {rows, weight.spec().columns()}}, /*seed=*/0);
  options.transpose_b = true;
  ABSL_ASSIGN_OR_RETURN(std::vector<double> exact, Fp64Reference({inputs, weight}, options));
  return AnswerKey(std::move(inputs), std::move(exact));
}

Tensor AnswerKey::Input(int64_t first_row, int64_t rows) const {
  const Tensor pieces = CycleRows(inputs_, first_row, rows);
  return Tensor::Create(pieces.spec(), {absl::Cord(std::string(pieces.part(Part::kValues)))}).value();
}

double AnswerKey::Error(absl::Span<const Answer> answers) const {
  const int64_t channels = std::ssize(exact_) / distinct_rows();
  std::vector<double> actual;
  std::vector<double> exact;
  for (const auto& [first_row, first_channel, result] : answers) {
    const int64_t rows = result.spec().rows();
    if (result.spec().columns() != channels) return std::numeric_limits<double>::infinity();
    for (int64_t i = 0, judged = std::min(rows, kMostJudgedRows); i < judged; ++i) {
      const int64_t row = i * (rows - 1) / std::max<int64_t>(judged - 1, 1);
      std::ranges::copy(CycleRows(result, row, 1).Values(), std::back_inserter(actual));
      const auto line = exact_.begin() + (first_row + row) % distinct_rows() * channels;
      std::rotate_copy(line, line + first_channel, line + channels, std::back_inserter(exact));
    }
  }
  return RelativeError(actual, exact);
}

}  // namespace gemmd::load
