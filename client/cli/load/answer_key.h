// Random inputs for x·Wᵀ whose FP64 answers are known.
//
// The reference is slow, so it runs once, on a few rows of x. An input of any height cycles through those
// rows, and further weights are W with its rows rotated, which only rotates the answer.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "tensor/product.h"
#include "tensor/tensor.h"

namespace gemmd::load {

// `count` rows of an unquantized matrix, from row `first` on and around again. It shares the matrix's bytes.
Tensor CycleRows(const Tensor& matrix, int64_t first, int64_t count);

class AnswerKey {
 public:
  // The result of Input(first_row, ...) on CycleRows(W, first_channel, N).
  struct Answer {
    int64_t first_row = 0;
    int64_t first_channel = 0;
    Tensor result;
  };

  // `weight` is N×K, as the server holds it.
  static absl::StatusOr<AnswerKey> Create(DType input_dtype, const Tensor& weight, MatmulOptions options);

  int64_t distinct_rows() const { return inputs_.spec().rows(); }
  // In one piece of memory, as a caller's would be.
  Tensor Input(int64_t first_row, int64_t rows) const;

  // The relative error of all the answers together, on up to 64 evenly spaced rows of each.
  double Error(absl::Span<const Answer> answers) const;

 private:
  AnswerKey(Tensor inputs, std::vector<double> exact)
      : inputs_(std::move(inputs)), exact_(std::move(exact)) {}

  Tensor inputs_;
  std::vector<double> exact_;  // [distinct row][channel]
};

}  // namespace gemmd::load
