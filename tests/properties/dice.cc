#include "tests/properties/dice.h"

#include <algorithm>
#include <cstdlib>

namespace gemmd {
namespace {

// `batch` followed by a matrix, with some batch dimensions left out or set to 1, so that they broadcast.
Shape FactorShape(Dice& dice, const Shape& batch, int64_t rows, int64_t columns, bool transposed) {
  Shape shape(batch.begin() + dice.Between(0, std::ssize(batch)), batch.end());
  for (int64_t& extent : shape) extent = dice.OneIn(4) ? 1 : extent;
  shape.insert(shape.end(), {transposed ? columns : rows, transposed ? rows : columns});
  return shape;
}

}  // namespace

int64_t Dice::Between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(engine_() % (high - low + 1));
}

int64_t Dice::Extent(int64_t most) {
  if (OneIn(25)) return 0;
  const int64_t power = int64_t{1} << Between(1, 8);
  const int64_t extent = OneOf({Between(1, 4), power + Between(-1, 1), power});
  return extent > most || OneIn(3) ? Between(1, most) : extent;
}

Shape Dice::AnyShape(int64_t most_rank, int64_t most_extent) {
  Shape shape(Between(0, most_rank));
  for (int64_t& extent : shape) extent = Extent(most_extent);
  return shape;
}

TensorSpec Dice::FactorSpec(const Shape& shape) {
  TensorSpec spec{OneOf({kF64, kF32, kF16, kBf16, kFp8, DType::kFloat8E5M2, kInt8, kInt4, kInt4}), shape};
  const DType scales = OneOf({kF32, kF16, kBf16});
  if (spec.dtype == kInt4) {
    spec.quant = QuantSpec{scales, 1, OneOf({0, 32, 64, 128, 256}), OneIn(2), OneIn(3)};
  } else if (Bits(spec.dtype) == 8 && !OneIn(3)) {
    spec.quant = QuantSpec{scales, OneOf({0, 1, 1, 3, 128}), OneOf({0, 0, 0, 1, 20, 128})};
  }
  return spec;
}

MatmulOptions Dice::Options(const TensorSpec& a, const TensorSpec& b) {
  MatmulOptions options{.alpha = OneOf({1.0, 1.0, -2.0, 0.3}),
                        .beta = OneOf({1.0, 0.0, -0.7}),
                        .precision = OneIn(4) ? Precision::kFast : Precision::kDefault,
                        .quantize_activations = IsFloat(a.dtype) && OneIn(4)};
  if (OneIn(2))
    options.activation =
        OneOf({Activation::kRelu, Activation::kGelu, Activation::kGeluTanh, Activation::kSilu});
  if (OneIn(2)) options.out_dtype = WideFloat();
  if (a.dtype == kInt8 && b.dtype == kInt8 && options.out_dtype == kF16) options = {};  // It would overflow.
  return options;
}

RandomProduct Dice::Product() {
  const Shape batch = AnyShape(2, 3);
  const int64_t k = Extent(300);
  const bool transpose_a = OneIn(3);
  const bool transpose_b = OneIn(2);
  Operands<TensorSpec> specs{
      FactorSpec(OneIn(10) ? Shape{k} : FactorShape(*this, batch, Extent(20), k, transpose_a)),
      FactorSpec(OneIn(10) ? Shape{k} : FactorShape(*this, batch, k, Extent(70), transpose_b))};
  MatmulOptions options = Options(specs.a, specs.b);
  options.transpose_a = transpose_a;
  options.transpose_b = transpose_b;
  const gemmd::Product product = InferProduct(specs, options).value();
  if (OneIn(3)) specs.c = TensorSpec{WideFloat(), product.result.shape};
  if (OneIn(3)) specs.bias = TensorSpec{WideFloat(), {product.n}};
  return {specs.Map([&](const TensorSpec& spec) { return Fill(spec); }), options};
}

void ForEachSeed(int count, const std::function<void(Dice&)>& property) {
  const char* chosen = std::getenv("GEMMD_TEST_SEED");
  const uint64_t first = chosen == nullptr ? 0 : std::stoull(chosen);
  for (uint64_t seed = first; seed < first + count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("GEMMD_TEST_SEED=", seed));
    Dice dice(seed);
    property(dice);
  }
}

}  // namespace gemmd
