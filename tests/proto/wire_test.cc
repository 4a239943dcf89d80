#include "proto/wire.h"

#include "proto/chunks.h"
#include "proto/status.h"
#include "tensor/retry_hint.h"
#include "tests/support/testing.h"

namespace gemmd::wire {
namespace {

TEST(WireTest, TypesKeepTheirNames) {
  for (DType dtype : kAllDTypes) {
    const std::string name =
        absl::AsciiStrToLower(v1::DataType_Name(Encode(dtype)).substr(std::size("DATA_TYPE")));
    EXPECT_THAT(std::string(Name(dtype)), testing::StartsWith(name));
    EXPECT_EQ(DecodeType("dtype", Encode(dtype)).value(), dtype);
  }
}

TEST(WireTest, OptionsSurvive) {
  const MatmulOptions options{true, true, 0, -2, Activation::kGeluTanh, Precision::kFast, true, kF16};
  v1::MatmulRequest request;
  EXPECT_EQ(DecodeOptions(request).value(), MatmulOptions());
  EncodeOptions(options, request);
  EXPECT_EQ(request.activation(), v1::ACTIVATION_GELU_TANH);
  EXPECT_EQ(DecodeOptions(request).value(), options);
}

TEST(WireTest, ErrorsKeepTheirRetryHint) {
  const absl::Status status = WithRetryHint(absl::ResourceExhaustedError("full"), 7);
  v1::Error error;
  Encode(status, error);
  EXPECT_EQ(error.retry_after_ms(), 7);
  EXPECT_EQ(Decode(error), status);
}

TEST(ChunksTest, ATensorSurvivesBeingCutUp) {
  for (const TensorSpec& spec :
       {TensorSpec{kF32, {0, 5}}, TensorSpec{kF64, {}}, Int4Spec(1501, 2001, 32, true, true, kF32)}) {
    const Tensor tensor = RandomTensor(spec, 1);
    Assembler assembler;
    for (Chunker chunker(tensor); !chunker.done();) {
      v1::Tensor chunk;
      ASSERT_THAT(chunker.Next(chunk), IsOk());
      EXPECT_LT(chunk.ByteSizeLong(), kChunkBytes + 100);
      ASSERT_THAT(assembler.Add(chunk), IsOk());
    }
    EXPECT_EQ(assembler.Finish().value(), tensor);
  }
}

TEST(ChunksTest, TooFewOrTooManyBytesAreRefused) {
  v1::Tensor chunk;
  EncodeHeader({kF32, {2}}, chunk);
  chunk.set_data("12345");
  Assembler assembler;
  ASSERT_THAT(assembler.Add(chunk), IsOk());
  EXPECT_THAT(assembler.Add(chunk), IsInvalid("data has 10 bytes, but float32[2] needs 8"));
  EXPECT_THAT(assembler.Finish(), IsInvalid("data has 5 bytes"));
}

}  // namespace
}  // namespace gemmd::wire
