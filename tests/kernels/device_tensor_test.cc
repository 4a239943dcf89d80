#include <cuda_runtime_api.h>

#include <cmath>

#include "kernels/device_tensor_reader.h"
#include "kernels/registry.h"
#include "tests/support/testing.h"

namespace gemmd {
namespace {

absl::StatusOr<Tensor> RoundTrip(Device& device, const Tensor& tensor, const StorageOptions& options = {},
                                 std::optional<DType> as = {}) {
  const std::unique_ptr<Stream> stream = device.CreateStream().value();
  BufferPool pool(device, Memory::kDevice, kMiB);
  ABSL_ASSIGN_OR_RETURN(const DeviceTensor stored, DeviceTensor::Upload(device, *stream, tensor, options));
  // In pieces that end within rows.
  const DeviceTensorReader reader(stored, *stream, pool, as);
  PerPart<absl::Cord> parts;
  for (Part part : kAllParts) {
    for (int64_t offset = 0, end = reader.spec().Bytes(part); offset < end; offset += 10000) {
      parts[part].Append(reader.Read(part, offset, std::min<int64_t>(10000, end - offset)).value());
    }
  }
  return Tensor::Create(reader.spec(), parts);
}

class DeviceTensorTest : public OnEachDevice {};

TEST_P(DeviceTensorTest, ComesBackBitForBitOrDequantized) {
  for (const TensorSpec& spec :
       {TensorSpec{kBf16, {3, 5, 700}}, TensorSpec{kFp8, {130, 200}, QuantSpec{kF32, 128, 128}},
        Int4Spec(0, 64), Int4Spec(3, 0), Int4Spec(70, 301, 32, true, true),
        Int4Spec(65, 1000, 256, true, false, kF32), Int4Spec(1, 7, 0)}) {
    const Tensor tensor = RandomTensor(spec, 1);
    EXPECT_EQ(RoundTrip(device(), tensor).value(), tensor);
    EXPECT_EQ(RoundTrip(device(), tensor, {}, kF64)->Values(), Dequantize(tensor));
  }
}

TEST_P(DeviceTensorTest, QuantizesAsEveryOtherDeviceDoes) {
  const Tensor weight = RandomTensor({kF32, {67, 1001}}, 1);
  for (const auto& [options, loss] : {std::pair{StorageOptions{kInt4, 32}, 0.09},
                                      {{kInt4, 128}, 0.11},
                                      {{kInt4, 0}, 0.13},
                                      {{kFp8}, 0.03},
                                      {{kBf16}, 0.002}}) {
    const Tensor stored = RoundTrip(device(), weight, options).value();
    EXPECT_EQ(stored.spec().dtype, options.dtype);
    EXPECT_LT(RelativeError(Dequantize(stored), weight.Values()), loss);
    EXPECT_EQ(stored, RoundTrip(*TestDevice("cpu"), weight, options).value());
  }
}

TEST_P(DeviceTensorTest, QuantizingKeepsZerosAndDoesNotHideNan) {
  for (DType dtype : {kInt4, kFp8}) {
    const std::vector<double> values =
        Dequantize(RoundTrip(device(), Numbers(kF32, {3, 2}, {0, 0, NAN, 1, 1, INFINITY}), {dtype}).value());
    EXPECT_THAT(values, ElementsAre(0, 0, testing::IsNan(), testing::_, testing::_,
                                    testing::AnyOf(testing::IsNan(), INFINITY)));
  }
}

TEST_P(DeviceTensorTest, QuantizesRowsOfEveryFloatTypeAndLength) {
  for (DType dtype : {kF64, kF32, kF16, kBf16, kFp8, DType::kFloat8E5M2}) {
    for (const Shape& shape : {Shape{3, 20000}, Shape{300, 1024}, Shape{5, 2001}}) {
      const Tensor weight = RandomTensor({dtype, shape}, 1);
      const Tensor stored = RoundTrip(device(), weight, {kFp8}).value();
      EXPECT_LT(RelativeError(Dequantize(stored), weight.Values()), 0.04);
      EXPECT_TRUE(stored == RoundTrip(*TestDevice("cpu"), weight, {kFp8}).value())
          << weight.spec().ToString();
    }
  }
}

TEST_P(DeviceTensorTest, RefusesWhatItCannotStore) {
  const Tensor weight = RandomTensor(Int4Spec(2, 64, 32, false, true), 1);
  const auto with_groups = [&](double group) {
    return With(weight, Part::kGroupIndex,
                Numbers(DType::kInt32, {64}, std::vector(64, group)).part(Part::kValues));
  };
  EXPECT_THAT(RoundTrip(device(), with_groups(2)), IsInvalid("group_index[0] is 2, but there are 2 groups"));
  EXPECT_THAT(RoundTrip(device(), with_groups(1)), IsInvalid("more than 32 columns in group 1"));
  EXPECT_THAT(RoundTrip(device(), weight, {kF32}), IsInvalid("only unscaled floats"));
  EXPECT_THAT(RoundTrip(device(), Tensor(), {kInt8}), IsInvalid("cannot store as int8"));
}

TEST_P(DeviceTensorTest, AFailedAllocationHarmsNothing) {
  EXPECT_THAT(device().Allocate(Memory::kDevice, kMaxElements),
              Fails(StatusCode::kResourceExhausted, "256 TiB"));
  EXPECT_THAT(Registry::Create(device()).value().dropped(), testing::IsEmpty());
}

TEST(CudaDeviceTest, PacksWeightsClosely) {
  Device* device = TestDevice("cuda");
  if (device == nullptr) GTEST_SKIP() << "no GPU";
  const auto reserved = [] {
    cudaMemPool_t pool = nullptr;
    uint64_t bytes = 0;
    cudaDeviceGetMemPool(&pool, 0);
    cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &bytes);
    return static_cast<int64_t>(bytes);
  };
  const TensorSpec spec = Int4Spec(4096, 4096);
  const int64_t before = reserved();
  std::vector<DeviceTensor> weights;
  for (int i = 0; i < 200; ++i) {
    const Buffer upload = device->Allocate(Memory::kDevice, spec.TotalBytes()).value();
    weights.push_back(DeviceTensor::Allocate(*device, spec).value());
  }
  EXPECT_NEAR(static_cast<double>(reserved() - before) / 200 / static_cast<double>(spec.TotalBytes()), 1,
              0.05);
  weights.clear();
  EXPECT_LE(reserved(), before + 64 * kMiB);
}

INSTANTIATE_ON_EACH_DEVICE(DeviceTensorTest);

}  // namespace
}  // namespace gemmd
