// `gemmd --weights` and `gemmctl put`, as processes.
#include <csignal>

#include "tests/checkpoints/support.h"
#include "tests/end_to_end/fixture.h"

namespace gemmd {
namespace {

using testing::FieldsAre;

// A .npy file of `rows` × 4096 zeros that takes no room on the disk.
void WriteZeros(const std::filesystem::path& path, int64_t rows) {
  const std::string header =
      absl::StrCat("{'descr': '<f4', 'fortran_order': True, 'shape': (", rows, ", 4096)}\n");
  Write(path, absl::StrCat(std::string_view("\x93NUMPY\1\0", 8),
                           std::string{static_cast<char>(header.size()), '\0'}, header));
  resize_file(path, file_size(path) + rows * 4096 * 4);
}

class WeightsTest : public ServerTest {
 protected:
  std::vector<std::string> PutCommand(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"gemmctl", "--server=" + address_, "put"});
    return arguments;
  }

  static std::vector<std::string> ServeCommand(const std::string& path, const std::string& flag) {
    return {"gemmd", "--listen=127.0.0.1:0", "--metrics-listen=none", "--weights=" + path, flag};
  }

  std::string Listing() const { return RunProgram({"gemmctl", "--server=" + address_, "ls"}).output; }
};

TEST_F(WeightsTest, BothRoutesGiveTheSameDigests) {
  for (const std::string preloaded : {"gptq", "awq", "packed_ragged"}) {
    const std::string path = SamplePath("checkpoints/" + preloaded);
    Start({"--weights=" + path});
    const std::string listing = Listing();
    const Finished put = RunProgram(PutCommand({path}));  // Another digest would be ALREADY_EXISTS.
    EXPECT_THAT(put, FieldsAre(0, HasSubstr(listing)));
    EXPECT_THAT(put.output, testing::ContainsRegex("its activations are.*\ngemmctl: loaded 2 tensors"));
  }
}

TEST_F(WeightsTest, EveryFormatComesBackFromTheServer) {
  for (const auto& sample : std::filesystem::directory_iterator(SamplePath("checkpoints"))) {
    if (!sample.is_directory()) continue;
    const std::string name = sample.path().filename();
    ASSERT_THAT(RunProgram(PutCommand({sample.path(), "--name=" + name})),
                FieldsAre(0, HasSubstr(name + ".bias")));
    const Tensor weight = LoadAll(sample)->at("up_proj");
    EXPECT_EQ(Dequantize(client().Get(client().Find(name).value()).value()), Dequantize(weight)) << name;
  }
}

TEST_F(WeightsTest, BothRoutesQuantizeAlike) {
  const std::string model = SamplePath("model.safetensors");
  Start({"--weights=" + model, "--tensor=layer", "--store-as=int4", "--group-size=32"});
  const std::string listing = Listing();
  EXPECT_THAT(listing,
              testing::MatchesRegex("layer\tint4.3, 4. in groups of 32[^\n]*\nlayer.bias\tfloat32[^\n]*\n"));
  Start({});
  EXPECT_EQ(RunProgram(PutCommand({model, "--tensor=layer", "--store-as=int4", "--group-size=32"})).exit_code,
            0);
  EXPECT_EQ(Listing(), listing);
}

TEST_F(WeightsTest, ABadValueLateInAFileLeavesNothing) {
  const auto folder = CopySample("unpacked");
  std::vector<double> values(12 * 64);
  values.back() = -9;
  Change(folder, {{"up_proj.weight", Numbers(kInt8, {12, 64}, values)}});
  WriteZeros(folder / "large.npy", 16);
  const auto refused =
      FieldsAre(1, HasSubstr("model.safetensors\": \"up_proj.weight\": it is said to have 4 bits"));
  EXPECT_THAT(RunProgram(PutCommand({folder})), refused);
  EXPECT_TRUE(MemoryComesBack());
  EXPECT_THAT(RunProgram(ServeCommand(folder, "--device=auto")), refused);
}

TEST_F(WeightsTest, ConvertsOneAtATimeWhereRoomIsShort) {
  const auto folder = NewFolder();
  for (const char* name : {"a.npy", "b.npy", "c.npy", "d.npy"}) WriteZeros(folder / name, 256);
  EXPECT_THAT(RunProgram(ServeCommand(folder, "--store-bytes=8MiB")),
              FieldsAre(1, HasSubstr("the weights need 16 MiB, but the store holds 8 MiB")));
  Start({"--weights=" + folder.native(), "--store-bytes=8MiB", "--store-as=int4"});
  EXPECT_EQ(client().List()->size(), 4);
}

TEST_F(WeightsTest, ALongLoadIsLiveButNotReadyAndASignalEndsIt) {
  const auto folder = NewFolder();
  WriteZeros(folder / "long.npy", 1 << 17);
  Write(folder / "short.npy", ReadFile(SamplePath("plain.npy")));
  create_directory(folder / "other");  // The note about it shows that loading has begun.

  server_.reset();  // The next one takes its metrics port.
  Process server({"gemmd", "--listen=127.0.0.1:0", "--metrics-listen=" + metrics_address_,
                  "--weights=" + folder.native(), "--store-bytes=3GiB"});
  for (std::string line; !absl::StrContains(line, "passing over");) ASSERT_NE(line = server.ReadLine(), "");
  EXPECT_THAT(HttpGet("/readyz"), HasSubstr(" 503 "));
  EXPECT_THAT(HttpGet("/livez"), HasSubstr(" 200 "));
  server.Signal(SIGTERM);
  EXPECT_THAT(
      server.Wait(),
      FieldsAre(0, testing::MatchesRegex("(gemmd: loading, [^\n]*\n)*gemmd: loading was interrupted\n")));

  Start({"--store-bytes=3GiB"});
  Process put(PutCommand({folder}));
  ASSERT_TRUE(Eventually([&] { return client().Find("short").ok(); }));
  put.Signal(SIGINT);
  EXPECT_THAT(put.Wait(), FieldsAre(1, HasSubstr("loading was interrupted")));
  EXPECT_TRUE(MemoryComesBack());
}

}  // namespace
}  // namespace gemmd
