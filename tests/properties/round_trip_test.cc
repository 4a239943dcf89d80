// A tensor comes back from a file or from messages as it went in.
#include "proto/chunks.h"
#include "tensor/files/npy.h"
#include "tests/properties/dice.h"

namespace gemmd {
namespace {

Tensor AnyArray(Dice& dice, const Shape& shape) {
  return dice.Fill({dice.OneOf({kF64, kF32, kF16, DType::kInt32, kInt8}), shape});
}

FileArray Saved(const Tensor& tensor) {
  EXPECT_THAT(WriteNpy(ScratchPath("random.npy"), tensor), IsOk());
  return OpenNpy(ScratchPath("random.npy")).value();
}

TEST(RoundTripProperty, AnyArraySurvivesNpy) {
  ForEachSeed(200, [](Dice& dice) {
    const Tensor tensor = AnyArray(dice, dice.AnyShape(kMaxRank, 4));
    EXPECT_EQ(Tensor::ReadAll(Saved(tensor)).value(), tensor);
  });
}

TEST(RoundTripProperty, AFileReadTransposedHasEveryElementInItsPlace) {
  ForEachSeed(100, [](Dice& dice) {
    const int64_t rows = dice.Extent(140);
    const int64_t columns = dice.Extent(140);
    const Tensor tensor = AnyArray(dice, {dice.Extent(2), rows, columns});
    const std::vector<double> values = tensor.Values();
    std::vector<double> expected(values.size());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const int64_t within = i % (rows * columns);
      expected[i - within + within % columns * rows + within / columns] = values[i];
    }
    EXPECT_EQ(Tensor::ReadAll(Saved(tensor).Transposed().value()).value().Values(), expected);
  });
}

TEST(RoundTripProperty, AnyTensorSurvivesChunksOfAnySize) {
  ForEachSeed(200, [](Dice& dice) {
    const Tensor tensor = dice.Fill(dice.FactorSpec({dice.Extent(3), dice.Extent(5), dice.Extent(200)}));
    wire::Assembler assembler;
    for (wire::Chunker chunker(tensor, 8 * dice.Between(1, 200)); !chunker.done();) {
      v1::Tensor sent;
      v1::Tensor received;
      ASSERT_THAT(chunker.Next(sent), IsOk());
      ASSERT_TRUE(received.ParseFromString(sent.SerializeAsString()));
      ASSERT_THAT(assembler.Add(received), IsOk());
    }
    EXPECT_EQ(assembler.Finish().value(), tensor);
  });
}

}  // namespace
}  // namespace gemmd
