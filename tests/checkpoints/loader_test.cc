// Streaming: large tensors, bounded memory, and what happens when one tensor fails.
#include "tensor/checkpoint/loader.h"

#include <unistd.h>

#include <fstream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "tensor/files/array_file.h"
#include "tests/checkpoints/support.h"

namespace gemmd {
namespace {

constexpr uint32_t Scramble(int64_t index) { return (index * 0x9e3779b97f4a7c15) >> 32; }

// Word i is Scramble(i).
Tensor Words(const Shape& shape) {
  std::vector<uint32_t> words(TensorSpec{kInt32, shape}.elements());
  for (int64_t i = 0; i < std::ssize(words); ++i) words[i] = Scramble(i);
  const std::string_view bytes(reinterpret_cast<const char*>(words.data()), 4 * words.size());
  return Tensor::Create({kInt32, shape}, {absl::Cord(bytes)}).value();
}

int64_t ResidentBytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize();
}

// Each has several bands and mappings. In the last two, a band is only a part of a matrix or of a row.
TEST(StreamingTest, ReordersLargeArrays) {
  for (const Shape& shape : {Shape{2501, 2003}, Shape{2, 2101, 2003}, Shape{1, 2, 4300001}}) {
    const auto path = WriteScratchFile("words", std::string(Words(shape).part(Part::kValues)));
    const FileArray array = FileArray::Create(FileSpan::Open(path).value(), {kInt32, shape},
                                              {.column_major = true, .big_endian = true})
                                .value();
    std::vector<uint32_t> words(array.spec().elements());
    CopyBytes(ReadInPieces(array, kMiB - 4)->part(Part::kValues), words.data());
    const int64_t rows = shape[shape.size() - 2];
    const int64_t matrices = array.spec().rows() / rows;
    int64_t wrong = 0;
    for (int64_t i = 0, columns = shape.back(); i < std::ssize(words); ++i) {
      const int64_t saved = (i % columns * rows + i / columns % rows) * matrices + i / columns / rows;
      wrong += int{words[i] != __builtin_bswap32(Scramble(saved))};
    }
    EXPECT_EQ(wrong, 0) << ToString(shape);
  }
}

TEST(StreamingTest, TransposesElementsOfEveryWidth) {
  for (const DType dtype : {kInt8, kF16, kF32, kF64}) {
    const TensorSpec spec{dtype, {150, 83}};
    const int64_t width = ByteCount(dtype, 1);
    const std::string saved(Words({150, 200}).part(Part::kValues).Subcord(0, spec.TotalBytes()));
    std::string expected;
    for (int64_t i = 0; i < spec.elements(); ++i)
      expected += saved.substr((i % 150 * 83 + i / 150) * width, width);
    const FileArray array =
        FileArray::Create(FileSpan::Open(WriteScratchFile("matrix", saved)).value(), spec, {}).value();
    EXPECT_EQ(ReadInPieces(*array.Transposed())->part(Part::kValues), expected) << Name(dtype);
  }
}

TEST(StreamingTest, RepacksALargeAwqLayer) {
  constexpr int64_t kN = 8200;
  constexpr int64_t kK = 4225;  // Odd, and with a short last group.
  const auto folder = CopySample("awq", R"({"group_size": 128})");
  Change(folder, {{"up_proj.qweight", Words({kK, kN / 8})},
                  {"up_proj.qzeros", Words({34, kN / 8})},
                  {"up_proj.scales", Numbers(kF16, {34, kN}, std::vector<double>(34 * kN, 1))}});
  const Checkpoint checkpoint = Checkpoint::Open(folder).value();
  const std::string values(ReadInPieces(*checkpoint.tensors[0].source, kMiB)->part(Part::kValues));
  constexpr std::array kNibbleOfColumn = {0, 4, 1, 5, 2, 6, 3, 7};
  int64_t wrong = 0;
  for (int64_t n = 0; n < kN; ++n) {
    for (int64_t k = 0; k < kK; ++k) {
      const uint32_t saved = Scramble(k * (kN / 8) + n / 8) >> 4 * kNibbleOfColumn[n % 8];
      wrong += int{((values[n * CeilDiv(kK, 2) + k / 2] >> 4 * (k % 2) ^ saved) & 15) != 0};
    }
  }
  EXPECT_EQ(wrong, 0);
}

TEST(StreamingTest, MemoryDoesNotGrowWithTheFile) {
  const TensorSpec spec{kF32, {16384, 4096}};
  const auto path = WriteScratchFile("zeros", "");
  resize_file(path, spec.TotalBytes());
  for (const bool column_major : {false, true}) {
    const FileArray array = FileArray::Create(FileSpan::Open(path).value(), spec, {column_major}).value();
    const int64_t before = ResidentBytes();
    for (int64_t offset = 0; offset < spec.TotalBytes(); offset += kMiB) {
      ASSERT_EQ(array.Read(Part::kValues, offset, kMiB).value(), std::string(kMiB, '\0'));
      ASSERT_LT(ResidentBytes() - before, 48 * kMiB);
    }
  }
}

// Twenty tensors, t00 to t19.
class LoaderTest : public testing::Test {
 protected:
  LoaderTest() {
    Tensors tensors;
    for (int i = 0; i < 20; ++i) tensors[absl::StrFormat("t%02d", i)] = Words({2, 2});
    WriteSafetensors(path_, tensors);
    checkpoint_ = Checkpoint::Open(path_).value();
  }

  absl::Status Run(const StoreTensor& store) {
    return Load(checkpoint_, {.program = "test", .workers = 4, .stop = stop_}, store).status();
  }

  // As a tensor of great size would.
  static absl::Status ReadUntilGivenUp(const TensorSource& source) {
    while (true) ABSL_RETURN_IF_ERROR(Tensor::ReadAll(source).status());
  }

  const std::filesystem::path path_ = NewFolder() / "many.safetensors";
  Checkpoint checkpoint_;
  std::atomic<bool> stop_ = false;
};

TEST_F(LoaderTest, AFailureEndsTheTensorsAfterIt) {
  std::atomic<int> begun = 0;
  EXPECT_THAT(Run([&](int, size_t index, const TensorSource& source) {
                ++begun;
                if (index < 5) return absl::OkStatus();
                return index == 5 ? absl::InternalError("broken") : ReadUntilGivenUp(source);
              }),
              Fails(StatusCode::kInternal, "many.safetensors\": \"t05\": broken"));
  EXPECT_LE(begun, 9);
}

TEST_F(LoaderTest, StoppingEndsTensorsMidway) {
  EXPECT_THAT(Run([&](int, size_t index, const TensorSource& source) {
                if (index == 3) stop_ = true;
                return ReadUntilGivenUp(source);
              }),
              Fails(StatusCode::kCancelled, "interrupted"));
}

TEST_F(LoaderTest, ATensorThatFindsNoRoomIsTriedAlone) {
  std::atomic<int> running = 0;
  std::array<int, 20> attempts{};
  EXPECT_THAT(Run([&](int, size_t index, const TensorSource&) {
                const bool alone = ++running == 1;
                --running;
                return ++attempts[index] == 2 && alone ? absl::OkStatus()
                                                       : absl::ResourceExhaustedError("full");
              }),
              IsOk());
  EXPECT_THAT(attempts, testing::Each(2));
}

TEST_F(LoaderTest, NamesAFileThatShrinksMeanwhile) {
  resize_file(path_, 100);
  EXPECT_THAT(Run([](int, size_t, const TensorSource& source) { return Tensor::ReadAll(source).status(); }),
              Fails(StatusCode::kDataLoss, "many.safetensors\": \"t00\": it was cut short while"));
}

}  // namespace
}  // namespace gemmd
