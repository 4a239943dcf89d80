// What is stored follows from a tensor's content, and not from how it arrived.
#include "server/store/upload.h"

#include "kernels/device_tensor_reader.h"
#include "tests/properties/dice.h"

namespace gemmd {
namespace {

class UploadProperty : public OnEachDevice {};

// Cuts anywhere, even within an element, and interleaves the parts.
TensorHandle Send(Resources& resources, Dice& dice, const Tensor& tensor, const StorageOptions& options) {
  const std::unique_ptr<Upload> upload = Upload::Begin(resources, tensor.spec(), options).value();
  const int64_t longest = dice.OneOf<int64_t>({50, 1000, kMiB});
  PerPart<int64_t> sent;
  for (int64_t rest = tensor.spec().TotalBytes(); rest > 0;) {
    const Part part = kAllParts[dice.Between(0, kAllParts.size() - 1)];
    const absl::Cord piece = tensor.part(part).Subcord(sent[part], dice.Between(0, longest));
    EXPECT_THAT(upload->Append(part, piece), IsOk());
    sent[part] += std::ssize(piece);
    rest -= std::ssize(piece);
  }
  return upload->Finish().value();
}

Tensor Fetch(Resources& resources, const TensorHandle& handle) {
  const std::unique_ptr<Stream> stream = resources.device->CreateStream().value();
  return Tensor::ReadAll(DeviceTensorReader(handle->tensor, *stream, resources.device_pool)).value();
}

TEST_P(UploadProperty, AnyChunkingGivesTheSameTensorAndDigest) {
  Resources resources(OpenDevice(GetParam()).value(), kMiB, 64 * kMiB);
  ForEachSeed(150, [&](Dice& dice) {
    const Tensor tensor = dice.Fill(dice.FactorSpec({dice.Extent(20), dice.Extent(300)}));
    StorageOptions options;
    if (IsWideFloat(tensor.spec().dtype) && dice.OneIn(2))
      options = {dice.OneOf({kBf16, kFp8, kInt4}), dice.OneOf({0, 32, 128})};
    const TensorHandle first = Send(resources, dice, tensor, options);
    const TensorHandle second = Send(resources, dice, tensor, options);
    EXPECT_EQ(first->digest, second->digest);
    EXPECT_EQ(Fetch(resources, first), options.dtype ? Fetch(resources, second) : tensor);
  });
  EXPECT_EQ(resources.store.used_bytes(), 0);
}

INSTANTIATE_ON_EACH_DEVICE(UploadProperty);

}  // namespace
}  // namespace gemmd
