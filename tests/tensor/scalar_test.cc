#include "tensor/scalar.h"

#include <cmath>
#include <limits>

#include "tensor/quantize.h"
#include "tests/support/testing.h"

namespace gemmd {
namespace {

// Every bit pattern of a narrow type, in order.
Tensor AllCodes(DType dtype) {
  std::string bytes;
  for (int code = 0; code < 1 << Bits(dtype); ++code)
    bytes.append(reinterpret_cast<const char*>(&code), Bits(dtype) / 8);
  return Tensor::Create({dtype, {1 << Bits(dtype)}}, {absl::Cord(bytes)}).value();
}

class NarrowFloatTest : public testing::TestWithParam<DType> {};

TEST_P(NarrowFloatTest, EveryCodeDecodesAsTheReferenceSays) {
  const Tensor codes = AllCodes(GetParam());
  EXPECT_THAT(codes.Values(), testing::Pointwise(testing::NanSensitiveDoubleEq(), Dequantize(codes)));
}

TEST_P(NarrowFloatTest, RoundsToNearestWithTiesToEven) {
  const std::vector<double> values = Dequantize(AllCodes(GetParam()));
  std::vector<double> inputs;
  std::vector<double> expected;
  for (size_t code = 0; std::isfinite(values[code + 1]); ++code) {
    const auto middle = static_cast<float>((values[code] + values[code + 1]) / 2);
    inputs.insert(inputs.end(),
                  {values[code], std::nextafter(middle, 0.0F), middle, -std::nextafter(middle, INFINITY)});
    expected.insert(expected.end(), {values[code], values[code], values[code + code % 2], -values[code + 1]});
  }
  EXPECT_EQ(Numbers(GetParam(), {std::ssize(inputs)}, inputs).Values(), expected);
}

TEST_P(NarrowFloatTest, NeverTurnsOverflowOrNanIntoANumber) {
  for (double value :
       Numbers(GetParam(), {3}, {std::numeric_limits<float>::max(), -INFINITY, NAN}).Values()) {
    EXPECT_FALSE(std::isfinite(value));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, NarrowFloatTest, testing::Values(kF16, kBf16, kFp8, DType::kFloat8E5M2),
                         [](const auto& test) { return std::string(Name(test.param)); });

TEST(ScalarTest, MatchesKnownEncodings) {
  EXPECT_EQ(std::bit_cast<uint16_t>(Float16(65504.0F)), 0x7bff);
  EXPECT_EQ(std::bit_cast<uint16_t>(BFloat16(-2.0F)), 0xc000);
  EXPECT_EQ(std::bit_cast<uint8_t>(Float8E4M3(448.0F)), 0x7e);
  EXPECT_EQ(std::bit_cast<uint8_t>(Float8E4M3(15.0F / 512)), 15);
  EXPECT_EQ(std::bit_cast<uint8_t>(Float8E5M2(57344.0F)), 0x7b);
}

TEST(ScalarTest, IntegersRefuseWhatTheyCannotHold) {
  EXPECT_THAT(Tensor::FromValues(kInt8, {2}, {1, 128}), IsInvalid("value 1 is 128, which int8 cannot hold"));
  EXPECT_THAT(Tensor::FromValues(kInt8, {1}, {0.5}), IsInvalid("cannot hold"));
  EXPECT_THAT(Tensor::FromValues(kF32, {3}, {1, 2}), IsInvalid("needs 3 values, but there are 2"));
}

TEST(QuantizeTest, TheExtremeOfAGroupIsExact) {
  for (float extreme : {4.0F, -4.0F}) EXPECT_EQ(QuantizeInt4(extreme, Int4Scale(extreme)), 0);
  EXPECT_EQ(QuantizeInt4(-4, Int4Scale(4)), 15);
  EXPECT_EQ(QuantizeInt4(0, Int4Scale(0)), kInt4DefaultZero);
}

TEST(ReferenceTest, MatchesProductsWorkedByHand) {
  const Operands<Tensor> operands{Numbers(kF32, {2, 2}, {1, 2, 3, 4}), Numbers(kF32, {2, 2}, {5, 6, 7, 8}),
                                  Numbers(kF32, {2, 2}, {1, 1, 1, 1}), Numbers(kF32, {2}, {0, -60})};
  EXPECT_THAT(Fp64Reference({operands.a, operands.b}, {}).value(), ElementsAre(19, 22, 43, 50));
  EXPECT_THAT(Fp64Reference({operands.a, operands.b}, {.transpose_a = true, .transpose_b = true}).value(),
              ElementsAre(23, 31, 34, 46));
  EXPECT_THAT(Fp64Reference(operands, {.alpha = 2, .beta = 3, .activation = Activation::kRelu}).value(),
              ElementsAre(41, 0, 89, 43));
  EXPECT_THAT(Fp64Reference({Numbers(kF32, {2, 1, 1, 1}, {2, 3}), Numbers(kF32, {3, 1, 1}, {1, 10, 100})}, {})
                  .value(),
              ElementsAre(2, 20, 200, 3, 30, 300));
}

TEST(ReferenceTest, ReadsInt4AsTheApiDescribesIt) {
  const absl::Cord scales = Numbers(kF32, {2}, {0.5, -2}).part(Part::kValues);
  const Tensor weight = Tensor::Create(Int4Spec(2, 3, 0, true, false, kF32),
                                       {absl::Cord("\x21\x0f\x54\x06"), scales, absl::Cord("\x01\x0f")})
                            .value();
  EXPECT_THAT(Dequantize(weight), ElementsAre(0, 0.5, 7, 22, 20, 18));
}

TEST(ReferenceTest, NanAndWrongSizesAreInfinitelyWrong) {
  EXPECT_EQ(RelativeError({1, NAN}, {1, 2}), INFINITY);
  EXPECT_EQ(RelativeError({1}, {1, 2}), INFINITY);
  EXPECT_EQ(RelativeError({1}, {0}), INFINITY);
  EXPECT_DOUBLE_EQ(RelativeError({3, 5}, {3, 4}), 0.2);
}

}  // namespace
}  // namespace gemmd
