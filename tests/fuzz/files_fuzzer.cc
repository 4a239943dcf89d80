// Feeds the file parsers: .npy, safetensors, shard indexes, model configurations and quantized layers.
//
// An input is a folder. It starts with a byte of flags, and each file is "\n@@", a letter that picks its
// name, and its bytes. run.sh packs the samples that way.
#include <re2/re2.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "tensor/checkpoint/checkpoint.h"

namespace gemmd {
namespace {

namespace fs = std::filesystem;

constexpr std::array kNames = {"model.safetensors",
                               "config.json",
                               "quantize_config.json",
                               "quant_config.json",
                               "array.npy",
                               "model.safetensors.index.json",
                               "model-1-of-2.safetensors",
                               "model-2-of-2.safetensors"};

enum Flag : uint8_t { kRepair = 1, kTranspose = 2, kHead = 4, kFirstFileOnly = 8 };

// Nearly every change to a safetensors header breaks its length or its offsets, and gets no further. This
// makes them fit the shapes again, by cutting or repeating each tensor's bytes.
std::string Repaired(std::string_view file) try {
  constexpr size_t kLongestTensor = 1 << 14;
  std::istringstream stream(std::string(file.substr(sizeof(uint64_t))));
  nlohmann::ordered_json header;
  stream >> header >> std::ws;
  const std::string old_data = std::string(std::istreambuf_iterator<char>(stream), {}) + '\0';
  std::string data;
  header.erase("__metadata__");
  for (auto& entry : header) {
    const std::string type = entry.at("dtype");
    size_t bytes = type.ends_with("64") ? 8 : type.ends_with("32") ? 4 : type.ends_with("16") ? 2 : 1;
    for (const auto& extent : entry.at("shape")) bytes *= extent.get_ref<const uint64_t&>();
    const uint64_t from = entry.at("data_offsets").at(0).get_ref<const uint64_t&>();
    bytes = std::min(bytes, kLongestTensor);
    entry["data_offsets"] = {data.size(), data.size() + bytes};
    for (size_t i = 0; i < bytes; ++i) data += old_data[(from + i) % old_data.size()];
  }
  const std::string text = header.dump();
  const uint64_t length = text.size();
  return absl::StrCat(std::string_view(reinterpret_cast<const char*>(&length), sizeof(length)), text, data);
} catch (const std::exception&) {
  return std::string(file);
}

// A source that was accepted has the same bytes however it is read.
void CheckSource(const TensorSource& source) {
  CHECK_OK(source.spec().Validate());
  const absl::StatusOr<Tensor> whole = Tensor::ReadAll(source);
  if (!whole.ok()) {
    CHECK(absl::StrContains(whole.status().message(), "outside -8 to 7")) << whole.status();
    return;
  }
  for (Part part : kAllParts) {
    const int64_t bytes = source.spec().Bytes(part);
    const int64_t cut = bytes / 24 * 8;
    if (cut > 0) CHECK(source.Read(part, cut, bytes - cut).value() == whole->part(part).Subcord(cut, bytes));
  }
}

void Fuzz(uint8_t flags, std::string_view input) {
  static const fs::path folder = fs::temp_directory_path() / absl::StrCat("gemmd-fuzz-", getpid());
  create_directory(folder);
  fs::path path = folder;
  for (std::string_view file : absl::StrSplit(input, "\n@@", absl::SkipEmpty())) {
    const std::string_view name = kNames[static_cast<uint8_t>(file.front() - 'a') % kNames.size()];
    file.remove_prefix(1);
    const bool repair = (flags & kRepair) != 0 && name.ends_with(".safetensors");
    std::ofstream(folder / name, std::ios::binary) << (repair ? Repaired(file) : file);
    if ((flags & kFirstFileOnly) != 0 && path == folder) path /= name;
  }
  CheckpointOptions options{.transpose = (flags & kTranspose) != 0};
  if ((flags & kHead) != 0) options.rows = flags >> 4;
  if (const absl::StatusOr<Checkpoint> checkpoint = Checkpoint::Open(path, options); checkpoint.ok()) {
    for (const CheckpointTensor& tensor : checkpoint->tensors) CheckSource(*tensor.source);
  }
  remove_all(folder);
}

// Changes a number or a word of a header or a configuration, here or everywhere, so that the text still
// parses.
std::string WithAnotherToken(std::string input, std::minstd_rand& random) {
  constexpr std::array kValues = {"0",
                                  "1",
                                  "2",
                                  "7",
                                  "8",
                                  "9",
                                  "32",
                                  "33",
                                  "128",
                                  "-1",
                                  "0.5",
                                  "1e99",
                                  "null",
                                  "[]",
                                  "{}",
                                  "1,1",
                                  "false",
                                  "4294967296",
                                  "281474976710656"};
  static constexpr LazyRE2 kToken = {R"("[\w.-]+"|\b\d+\b|true|false)", RE2::Latin1};
  std::vector<std::string_view> tokens;
  for (std::string_view rest = input, token;
       kToken->Match(rest, 0, rest.size(), RE2::UNANCHORED, &token, 1);) {
    tokens.push_back(token);
    rest = {token.end(), rest.end()};
  }
  if (tokens.empty()) return input;
  const std::string_view from = tokens[random() % tokens.size()];
  const std::string to(random() % 3 == 0 ? tokens[random() % tokens.size()]
                                         : kValues[random() % kValues.size()]);
  if (random() % 3 == 0) return absl::StrReplaceAll(input, {{from, to}});
  return input.replace(from.data() - input.data(), from.size(), to);
}

}  // namespace
}  // namespace gemmd

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 3 == 0) return LLVMFuzzerMutate(data, size, most);
  return gemmd::WithAnotherToken({data, data + size}, random).copy(reinterpret_cast<char*>(data), most);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) gemmd::Fuzz(data[0], {reinterpret_cast<const char*>(data) + 1, size - 1});
  return 0;
}
