// The samples come from NumPy's and safetensors' own writers; see data/make_samples.py.
#include "absl/strings/str_replace.h"
#include "tensor/files/npy.h"
#include "tensor/files/safetensors.h"
#include "tests/support/testing.h"

namespace gemmd {
namespace {

std::vector<double> Matrix() { return {-3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7, 8}; }
Tensor Load(const absl::StatusOr<FileArray>& array) { return Tensor::ReadAll(array.value()).value(); }

TEST(NpyTest, EveryWayOfSavingGivesTheSameNumbers) {
  for (const char* name : {"plain", "fortran", "big_endian", "float16", "int8", "fortran_3d", "vector",
                           "version2", "version3"}) {
    EXPECT_EQ(Load(OpenNpy(SamplePath(absl::StrCat(name, ".npy")))).Values(), Matrix()) << name;
  }
}

TEST(NpyTest, ReadsAnyRangeOfAReorderedArray) {
  const FileArray plain = OpenNpy(SamplePath("plain.npy")).value();
  const FileArray fortran = OpenNpy(SamplePath("fortran.npy")).value();
  EXPECT_EQ(fortran.Read(Part::kValues, 12, 28), plain.Read(Part::kValues, 12, 28));
  EXPECT_EQ(Load(plain.Transposed()->Head(2)), Numbers(kF32, {2, 3}, {-3, 1, 5, -2, 2, 6}));
  EXPECT_THAT(plain.Head(4), IsInvalid("does not have 4 rows"));
}

TEST(NpyTest, WritesWhatNumpyWrites) {
  for (const char* name : {"plain.npy", "vector.npy", "float16.npy"}) {
    ASSERT_THAT(WriteNpy(ScratchPath(name), Load(OpenNpy(SamplePath(name)))), IsOk());
    EXPECT_EQ(ReadFile(ScratchPath(name)), ReadFile(SamplePath(name)));
  }
  EXPECT_THAT(WriteNpy(ScratchPath("missing/d.npy"), Tensor()), Fails(StatusCode::kNotFound, "cannot write"));
}

TEST(NpyTest, CanOverwriteTheFileThatItIsReading) {
  const auto path = WriteScratchFile("own.npy", ReadFile(SamplePath("plain.npy")));
  const auto link = ScratchPath("link.npy");
  create_symlink(path, link);
  ASSERT_THAT(WriteNpy(link, Load(OpenNpy(link))), IsOk());
  EXPECT_TRUE(is_symlink(link));
  EXPECT_EQ(Load(OpenNpy(path)).Values(), Matrix());
}

TEST(NpyTest, ErrorsNameTheFileAndTheCause) {
  EXPECT_THAT(OpenNpy(SamplePath("int64.npy")), IsInvalid("int64.npy\": its type \"i8\" is not"));
  EXPECT_THAT(OpenNpy(SamplePath("bfloat16.npy")), IsInvalid("save bfloat16 and FP8 as safetensors"));
  EXPECT_THAT(OpenNpy(SamplePath("records.npy")), IsInvalid("not a plain array"));
  EXPECT_THAT(OpenNpy(SamplePath("archive.npz")), IsInvalid("zip archive"));
  EXPECT_THAT(OpenNpy(SamplePath("model.safetensors")), IsInvalid("not a .npy file"));
  EXPECT_THAT(OpenNpy(SamplePath("")), IsInvalid("not a regular file"));
  EXPECT_THAT(OpenNpy(SamplePath("missing.npy")), Fails(StatusCode::kNotFound, "missing.npy"));
}

TEST(FilesTest, EveryTruncationIsRefused) {
  const std::string npy = ReadFile(SamplePath("plain.npy"));
  const std::string model = ReadFile(SamplePath("model.safetensors"));
  ASSERT_FALSE(npy.empty() || model.empty());
  for (size_t length = 0; length < model.size(); ++length) {
    EXPECT_THAT(OpenNpy(WriteScratchFile("cut", npy.substr(0, length % npy.size()))),
                IsInvalid("cut\": it is"));
    EXPECT_THAT(OpenSafetensors(WriteScratchFile("cut", model.substr(0, length))), IsInvalid("cut\": it is"));
  }
}

TEST(SafetensorsTest, ReadsWhatItCanHoldAndExplainsTheRest) {
  const SavedTensors arrays = OpenSafetensors(SamplePath("model.safetensors")).value();
  EXPECT_EQ(arrays.size(), 4);
  EXPECT_EQ(Load(arrays.at("layer.weight").array), Numbers(kBf16, {3, 4}, Matrix()));
  EXPECT_EQ(Load(arrays.at("größe").array).Values(), Matrix());
  EXPECT_THAT(arrays.at("position_ids").array, IsInvalid("I64"));
}

TEST(SafetensorsTest, RefusesADamagedHeader) {
  const auto open_with = [](std::string_view from, std::string_view to) {
    return OpenSafetensors(WriteScratchFile(
        "damaged", absl::StrReplaceAll(ReadFile(SamplePath("model.safetensors")), {{from, to}})));
  };
  EXPECT_THAT(open_with("shape", "shope"), IsInvalid("header is malformed"));
  EXPECT_THAT(open_with("[3,4]", "[3,5]"), IsInvalid("needs"));
  EXPECT_THAT(open_with("[92,116]", "[0,1e99]"), IsInvalid("1e+99 is not an integer"));
  EXPECT_THAT(open_with("[3,4]", "[1.5]"), IsInvalid("1.5 is not an integer"));
  EXPECT_THAT(open_with("\"position_ids\"", "\"layer.weight\""), IsInvalid("leave a gap"));
  EXPECT_THAT(OpenSafetensors(WriteScratchFile("long", ReadFile(SamplePath("model.safetensors")) + "more")),
              IsInvalid("4 bytes follow its last tensor"));
}

}  // namespace
}  // namespace gemmd
