// Files and folders as people keep them, and what is stored from them under which name.
#include "absl/strings/str_replace.h"
#include "tests/checkpoints/support.h"

namespace gemmd {
namespace {

namespace fs = std::filesystem;

Tensor Matrix() { return Numbers(kF32, {2, 3}, {1, 2, 3, 4, 5, 6}); }
Tensor Transposed() { return Numbers(kF32, {3, 2}, {1, 4, 2, 5, 3, 6}); }
Tensor Vector() { return Numbers(kF32, {2}, {7, 8}); }

constexpr const char* kFirst = "model-00001-of-00002.safetensors";
constexpr const char* kSecond = "model-00002-of-00002.safetensors";
constexpr const char* kIndex = "model.safetensors.index.json";

fs::path Sharded() {
  fs::path folder = NewFolder();
  WriteSafetensors(folder / kFirst, {{"a.weight", Matrix()}, {"b.weight", Matrix()}});
  WriteSafetensors(folder / kSecond, {{"a.bias", Vector()}, {"norm.weight", Vector()}});
  Write(folder / kIndex,
        absl::StrCat(R"({"weight_map": {"a.weight": ")", kFirst, R"(", "a.bias": ")", kSecond, R"("}})"));
  return folder;
}

auto IsTheShardedModel() { return ElementsAre("a", "a.bias", "b", "norm"); }

TEST(FolderTest, ReadsShardsWithOrWithoutTheirIndex) {
  const fs::path folder = Sharded();
  WriteSafetensors(folder / "consolidated.safetensors", {{"other", Matrix()}});
  EXPECT_THAT(NamesIn(folder), IsTheShardedModel());
  EXPECT_THAT(Checkpoint::Open(folder)->notes,
              ElementsAre(HasSubstr("consolidated.safetensors\": the index omits")));
  EXPECT_THAT(NamesIn(folder / kIndex), IsTheShardedModel());
  EXPECT_THAT(Checkpoint::Open(folder / kFirst)->notes, ElementsAre(HasSubstr("is one shard")));
  remove(folder / "consolidated.safetensors");
  remove(folder / kIndex);
  EXPECT_THAT(NamesIn(folder), IsTheShardedModel());
}

TEST(FolderTest, ALayerMaySpanShards) {
  const fs::path folder = CopySample("fp8_tensor");
  Change(folder, {{"up_proj.weight_scale", Tensor()}, {"up_proj.weight", Numbers(kFp8, {1, 2}, {1, 2})}});
  WriteSafetensors(folder / "rest.safetensors", {{"up_proj.weight_scale", Numbers(kF32, {1}, {3})}});
  EXPECT_THAT(Dequantize(LoadAll(folder)->at("up_proj")), ElementsAre(3, 6));
}

TEST(FolderTest, NamesTheShardThatIsMissingOrDamaged) {
  const fs::path folder = Sharded();
  resize_file(folder / kSecond, file_size(folder / kSecond) - 1);
  EXPECT_THAT(LoadAll(folder), IsInvalid(kSecond + std::string("\": it is cut short")));
  Write(folder / kSecond, "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(LoadAll(folder), IsInvalid("Git LFS pointer"));
  WriteSafetensors(folder / kSecond, {{"c", Vector()}});
  EXPECT_THAT(LoadAll(folder), IsInvalid("it puts \"a.bias\" in"));
  remove(folder / kSecond);
  EXPECT_THAT(LoadAll(folder), Fails(StatusCode::kNotFound, kSecond));
  remove(folder / kIndex);
  EXPECT_THAT(LoadAll(folder), Fails(StatusCode::kNotFound, kSecond));
  Write(folder / kIndex, R"({"weight_map": {"a": "../a.safetensors"}})");
  EXPECT_THAT(LoadAll(folder), IsInvalid("outside its folder"));
}

TEST(FolderTest, DoesNotChooseBetweenTwoModels) {
  for (const char* rival : {"model.safetensors", "model.safetensors.index.fp16.json"}) {
    const fs::path folder = Sharded();
    Write(folder / rival, "{}");
    EXPECT_THAT(LoadAll(folder), IsInvalid("could be the model"));
  }
  const fs::path folder = NewFolder();
  WriteSafetensors(folder / "one.safetensors", {{"a.weight", Matrix()}});
  WriteSafetensors(folder / "two.safetensors", {{"a.weight", Matrix()}});
  EXPECT_THAT(LoadAll(folder), IsInvalid("\"a.weight\" is in both"));
  WriteSafetensors(folder / "two.safetensors", {{"a", Matrix()}});
  EXPECT_THAT(LoadAll(folder), IsInvalid("would both be named \"a\""));
}

TEST(FolderTest, ReadsAFolderOfOddFiles) {
  const fs::path folder = NewFolder() / "模型 1";
  for (const auto& [sample, name] :
       {std::pair("fortran.npy", "größe.NPY"), std::pair("vector.npy", "größe.bias.npy"),
        std::pair("model.safetensors", "more.safetensors")}) {
    Write(folder / name, absl::StrReplaceAll(ReadFile(SamplePath(sample)), {{"größe", "grüße"}}));
  }
  Write(folder / "ids.npy", absl::StrReplaceAll(ReadFile(SamplePath("int64.npy")), {{"(3, 4)", "(12, )"}}));
  Write(folder / "._größe.npy", "left by macOS");
  Write(folder / "README.md", "words");
  EXPECT_THAT(NamesIn(folder / ""), ElementsAre("größe", "größe.bias", "grüße", "layer", "layer.bias"));
  EXPECT_EQ(LoadAll(folder)->at("größe"), LoadAll(SamplePath("plain.npy"))->at("plain"));
  EXPECT_THAT(Checkpoint::Open(folder)->notes,
              ElementsAre(HasSubstr("\"ids\""), HasSubstr("\"position_ids\"")));

  Write(folder / "table.npy", ReadFile(SamplePath("bfloat16.npy")));
  EXPECT_THAT(LoadAll(folder), IsInvalid("table.npy\": \"table\": its type"));
  EXPECT_THAT(LoadAll(folder, {.excluded = {"table"}}), IsOk());
}

TEST(FolderTest, SaysWhatItCannotRead) {
  const fs::path folder = NewFolder();
  Write(folder / "pytorch_model.bin", "PK\3\4 and so on");
  EXPECT_THAT(LoadAll(folder), IsInvalid("no weights directly in this folder"));
  EXPECT_THAT(LoadAll(folder / "pytorch_model.bin"), IsInvalid("convert .bin"));
  EXPECT_THAT(LoadAll(folder / "nothing"), Fails(StatusCode::kNotFound, "nothing\": cannot open it"));
  EXPECT_THAT(LoadAll(SamplePath("int64.npy")), IsInvalid("cast it with astype"));
  Write(folder / "gr\xf6sse.npy", ReadFile(SamplePath("plain.npy")));
  EXPECT_THAT(LoadAll(folder), IsInvalid("not UTF-8"));
}

TEST(FolderTest, FollowsTheLinksOfAHubCache) {
  const fs::path model = NewFolder() / "models--owner--name";
  const fs::path snapshot = model / "snapshots/5eed";
  create_directories(snapshot);
  create_directories(model / "snapshots/01d");
  for (const auto& [name, blob] : {std::pair("config.json", "c0"), std::pair("model.safetensors", "b1")}) {
    Write(model / "blobs" / blob, ReadFile(SamplePath("checkpoints/awq") / name));
    create_symlink(fs::path("../../blobs") / blob, snapshot / name);
  }
  EXPECT_THAT(LoadAll(model), IsInvalid("could be the model"));
  Write(model / "refs/main", "5eed");
  for (const fs::path& path : {model, snapshot, snapshot / "model.safetensors"})
    EXPECT_EQ(LoadAll(path), LoadAll(SamplePath("checkpoints/awq"))) << path;
  remove(model / "blobs/c0");
  EXPECT_THAT(LoadAll(model), Fails(StatusCode::kNotFound, "config.json"));
}

TEST(FolderTest, ReadsConfigsAsPeopleSaveThem) {
  const fs::path folder = CopySample("awq");
  const absl::StatusOr<Tensors> clean = LoadAll(folder);
  const std::string settings = R"({"quant_method": "AWQ", "bits": 4.0, "group_size": 32, "version": "GEMM"})";
  for (const std::string& config :
       {"\xEF\xBB\xBF{\r\n\t\"quantization_config\": " + settings + "\r\n}\r\n",
        R"({"limit": [0.0, Infinity], "x": NaN, /* edited */ "quantization_config": )" + settings + "}",
        R"({"quantization_config": null, "text_config": {"quantization_config": )" + settings + "}}"}) {
    Write(folder / "config.json", config);
    EXPECT_EQ(LoadAll(folder), clean) << config;
  }
  Write(folder / "config.json", R"({"model_type": "llama"})");
  Write(folder / "quant_config.json", R"({"w_bit": 4, "q_group_size": 32, "version": "GEMM"})");
  EXPECT_EQ(LoadAll(folder), clean);
  Write(folder / "config.json", R"({"model_type": "lla)");
  EXPECT_THAT(LoadAll(folder), IsInvalid("config.json\": it is malformed"));
}

TEST(LayersTest, Conv1DIsTransposedWhenTheConfigSaysSo) {
  const fs::path folder = NewFolder();
  WriteSafetensors(folder / "model.safetensors",
                   {{"decoder.h.0.c_fc.weight", Matrix()}, {"wte.weight", Matrix()}});
  const auto layer = [&](const std::string& config,
                         const CheckpointOptions& options = {}) -> absl::StatusOr<Tensor> {
    Write(folder / "config.json", config);
    const absl::StatusOr<Tensors> tensors = LoadAll(folder, options);
    if (!tensors.ok()) return tensors.status();
    EXPECT_EQ(tensors->at("wte"), options.transpose ? Transposed() : Matrix());
    return tensors->at("decoder.h.0.c_fc");
  };
  const std::string gpt2 = R"({"model_type": "gpt2"})";
  EXPECT_EQ(*layer(gpt2), Transposed());
  EXPECT_EQ(*layer(gpt2, {.transpose = true}), Transposed());
  EXPECT_EQ(*layer(R"({"model_type": "encoder-decoder", "decoder": )" + gpt2 + "}"), Transposed());
  EXPECT_EQ(*layer(R"({"model_type": "gpt_bigcode"})"), Matrix());
  for (const std::string& unsettled :
       {std::string("{}"), std::string(R"({"model_type": "x", "auto_map": {}})"),
        R"({"model_type": "llava", "text_config": )" + gpt2 + "}"}) {
    EXPECT_THAT(layer(unsettled), IsInvalid("pass --conv1d or --no-conv1d"));
    EXPECT_EQ(*layer(unsettled, {.conv1d = true}), Transposed());
    EXPECT_EQ(*layer(unsettled, {.conv1d = false}), Matrix());
  }
}

TEST(LayersTest, GlobsChooseLayersWithTheirBiases) {
  const fs::path folder = Sharded();
  EXPECT_THAT(NamesIn(folder, {.patterns = {"[ab]"}}), ElementsAre("a", "a.bias", "b"));
  EXPECT_THAT(NamesIn(folder, {.patterns = {"*.weight"}, .excluded = {"a"}}), ElementsAre("b", "norm"));
  EXPECT_THAT(NamesIn(folder, {.patterns = {"a"}, .excluded = {"*.bias"}}), ElementsAre("a"));
  EXPECT_THAT(NamesIn(folder, {.patterns = {"a"}, .name = "z"}), ElementsAre("z", "z.bias"));
  EXPECT_THAT(LoadAll(folder, {.name = "z"}), IsInvalid("need a single tensor"));
  EXPECT_THAT(LoadAll(folder, {.patterns = {"a", "c*"}}),
              Fails(StatusCode::kNotFound, "no tensor like \"c*\""));
  for (const char* pattern : {"up_*", "*.weight", "*.qweight"})
    EXPECT_THAT(NamesIn(CopySample("awq"), {.patterns = {pattern}}), ElementsAre("up_proj", "up_proj.bias"));
}

TEST(LayersTest, OnlyUnquantizedMatricesAreConverted) {
  const fs::path folder = CopySample("awq");
  Change(folder, {{"head.weight", Matrix()}});
  const Checkpoint checkpoint = Checkpoint::Open(folder, {.store_as = kInt4, .group_size = 64}).value();
  const auto stored_as = [](std::optional<DType> dtype) {
    return testing::Field(&CheckpointTensor::store_as, dtype);
  };
  EXPECT_THAT(checkpoint.tensors, ElementsAre(stored_as(kInt4), stored_as({}), stored_as({})));
  EXPECT_THAT(checkpoint.notes.back(), HasSubstr("leaves 1 quantized"));
  EXPECT_THAT(LoadAll(folder, {.group_size = 64}), IsInvalid("needs --store-as=int4"));
  EXPECT_THAT(LoadAll(folder, {.transpose = true}), IsInvalid("need an unquantized tensor"));
}

}  // namespace
}  // namespace gemmd
