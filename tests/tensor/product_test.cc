#include "tensor/product.h"

#include "tests/support/testing.h"

namespace gemmd {
namespace {

absl::StatusOr<Product> Infer(const Shape& a, const Shape& b, const MatmulOptions& options = {}) {
  return InferProduct({{kF32, a}, {kF32, b}}, options);
}

DType ResultOf(DType a, DType b, const MatmulOptions& options = {}) {
  return InferProduct({{a, {2, 2}}, b == kInt4 ? Int4Spec(2, 2) : TensorSpec{b, {2, 2}}}, options)
      .value()
      .result.dtype;
}

TEST(SpecTest, RefusesWhatCannotExist) {
  EXPECT_THAT((TensorSpec{kF32, {1LL << 32, 1LL << 32}}.Validate()), IsInvalid("overflows"));
  EXPECT_THAT((TensorSpec{kF32, {0, 1LL << 40, 1LL << 40}}.Validate()), IsInvalid("overflows"));
  EXPECT_THAT((TensorSpec{kF32, {2, -1}}.Validate()), IsInvalid("[2, -1] has a negative dimension"));
  EXPECT_THAT((TensorSpec{kF32, Shape(9, 1)}.Validate()), IsInvalid("the limit is 8"));
  EXPECT_THAT((TensorSpec{kInt4, {2, 2}}.Validate()), IsInvalid("needs quantization"));
  EXPECT_THAT((TensorSpec{kF32, {2}, QuantSpec()}.Validate()), IsInvalid("take scales"));
  EXPECT_THAT(Int4Spec(4, 256, 48).Validate(), IsInvalid("not 48"));
  EXPECT_THAT(Int4Spec(4, 100, 100).Validate(), IsOk());
}

TEST(SpecTest, CountsShortGroupsAndOddRows) {
  const TensorSpec spec = Int4Spec(3, 129, 64, true, true);
  EXPECT_EQ(spec.Bytes(Part::kValues), 3 * 65);
  EXPECT_EQ(spec.Bytes(Part::kScales), 3 * 3 * 2);
  EXPECT_EQ(spec.Bytes(Part::kZeroPoints), 3 * 3);
  EXPECT_EQ(spec.Bytes(Part::kGroupIndex), 129 * 4);
}

TEST(ProductTest, ShapesFollowNumpy) {
  EXPECT_THAT(Infer({3, 4}, {4, 5})->result.shape, ElementsAre(3, 5));
  EXPECT_THAT(Infer({4}, {4, 5})->result.shape, ElementsAre(5));
  EXPECT_THAT(Infer({2, 3, 4}, {4})->result.shape, ElementsAre(2, 3));
  EXPECT_THAT(Infer({4}, {4})->result.shape, ElementsAre());
  EXPECT_THAT(Infer({7, 1, 3, 4}, {6, 4, 5})->result.shape, ElementsAre(7, 6, 3, 5));
  EXPECT_THAT(Infer({0, 3, 4}, {1, 4, 5})->result.shape, ElementsAre(0, 3, 5));
  EXPECT_THAT(Infer({4, 3}, {5, 4}, {.transpose_a = true, .transpose_b = true})->result.shape,
              ElementsAre(3, 5));
}

TEST(ProductTest, BatchesBecomeAsFewLaunchesAsPossible) {
  EXPECT_EQ(Infer({2, 3, 4, 5}, {5, 6})->m, 24);
  EXPECT_EQ(Infer({2, 3, 4, 5}, {2, 3, 5, 6})->batch.back().count, 6);
  EXPECT_EQ(Infer({2, 1, 4, 5}, {3, 5, 6})->batch.size(), 2);
}

TEST(ProductTest, TheResultIsTheWiderType) {
  EXPECT_EQ(ResultOf(kF32, kF64), kF64);
  EXPECT_EQ(ResultOf(kF16, kBf16), kF32);
  EXPECT_EQ(ResultOf(kFp8, kF16), kF16);
  EXPECT_EQ(ResultOf(kFp8, kFp8), kBf16);
  EXPECT_EQ(ResultOf(kFp8, kInt4), kBf16);
  EXPECT_EQ(ResultOf(kF32, kInt4, {.quantize_activations = true}), kF32);
  EXPECT_EQ(ResultOf(kInt8, kInt8), DType::kInt32);
  EXPECT_EQ(ResultOf(kInt8, kInt8, {.alpha = 0.5}), kF32);
}

TEST(ProductTest, ErrorsNameTheCause) {
  EXPECT_THAT(Infer({2, 96}, {64, 96}),
              IsInvalid("a has 96 columns but b has 64 rows; did you mean transpose_b?"));
  EXPECT_THAT(Infer({2, 3, 4}, {5, 4, 3}), IsInvalid("[2] and [5] do not broadcast"));
  EXPECT_THAT(Infer({1LL << 30, 1}, {1, 1LL << 30}), IsInvalid("the result: shape"));
  EXPECT_THAT(Infer({}, {1}), IsInvalid("a has no dimensions"));
  EXPECT_THAT(Infer({1}, {1}, {.alpha = NAN}), IsInvalid("must be finite"));
  EXPECT_THAT(Infer({1}, {1}, {.out_dtype = kFp8}), IsInvalid("out_dtype cannot be float8_e4m3fn"));
  EXPECT_THAT(Infer({1}, {1}, {.out_dtype = DType::kInt32}), IsInvalid("out_dtype cannot be int32"));
  EXPECT_THAT(InferProduct({{kInt8, {131072}}, {kInt8, {131072}}}, {}), IsInvalid("could overflow int32"));
  EXPECT_THAT(InferProduct({.a = {kF32, {2, 3}}, .b = {kF32, {3, 4}}, .bias = TensorSpec{kF32, {3}}}, {}),
              IsInvalid("bias has shape [3] but must have [4]"));
}

}  // namespace
}  // namespace gemmd
