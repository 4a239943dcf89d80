#include "tests/checkpoints/support.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "absl/status/status_macros.h"
#include "tensor/files/safetensors.h"

namespace gemmd {

std::filesystem::path NewFolder() {
  static int count = 0;
  std::filesystem::path folder = ScratchPath(absl::StrCat("folder", ++count));
  create_directory(folder);
  return folder;
}

std::filesystem::path CopySample(const std::string& name, const std::string& patch) {
  std::filesystem::path folder = NewFolder();
  for (const auto& file : std::filesystem::directory_iterator(SamplePath("checkpoints/" + name)))
    Write(folder / file.path().filename(), ReadFile(file));
  if (patch != "{}") {
    auto config = nlohmann::json::parse(ReadFile(folder / "config.json"));
    config["quantization_config"].merge_patch(nlohmann::json::parse(patch));
    Write(folder / "config.json", config.dump());
  }
  return folder;
}

void Write(const std::filesystem::path& path, std::string_view bytes) {
  create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
}

void WriteSafetensors(const std::filesystem::path& path, const Tensors& tensors) {
  const std::map<DType, std::string> types = {{kF32, "F32"},     {kF16, "F16"}, {kBf16, "BF16"},
                                              {kFp8, "F8_E4M3"}, {kInt8, "I8"}, {DType::kInt32, "I32"}};
  nlohmann::json header;
  std::string data;
  for (const auto& [key, tensor] : tensors) {
    const size_t begin = data.size();
    absl::AppendCordToString(tensor.part(Part::kValues), &data);
    header[key] = {{"dtype", types.at(tensor.spec().dtype)},
                   {"shape", std::vector(tensor.spec().shape.begin(), tensor.spec().shape.end())},
                   {"data_offsets", {begin, data.size()}}};
  }
  const std::string text = header.dump();
  const uint64_t length = text.size();
  Write(path, absl::StrCat(std::string_view(reinterpret_cast<const char*>(&length), 8), text, data));
}

void Change(const std::filesystem::path& folder, const Tensors& changes) {
  Tensors tensors = changes;
  const SavedTensors saved = OpenSafetensors(folder / "model.safetensors").value();
  for (const auto& [key, tensor] : saved) {
    if (tensor.array.ok()) tensors.emplace(key, Tensor::ReadAll(*tensor.array).value());
  }
  std::erase_if(tensors, [](const auto& named) { return named.second == Tensor(); });
  WriteSafetensors(folder / "model.safetensors", tensors);
}

absl::StatusOr<Tensor> ReadInPieces(const TensorSource& source, int64_t piece_bytes) {
  PerPart<absl::Cord> parts;
  for (Part part : kAllParts) {
    for (int64_t rest = source.spec().Bytes(part); rest > 0; rest -= piece_bytes) {
      ABSL_ASSIGN_OR_RETURN(const absl::Cord piece,
                            source.Read(part, std::ssize(parts[part]), std::min(rest, piece_bytes)));
      parts[part].Append(std::string(piece));  // A copy, as tests go on to change the file.
    }
  }
  return Tensor::Create(source.spec(), parts);
}

absl::StatusOr<Tensors> LoadAll(const std::filesystem::path& path, const CheckpointOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(path, options));
  Tensors tensors;
  for (const CheckpointTensor& tensor : checkpoint.tensors) {
    ABSL_ASSIGN_OR_RETURN(tensors[tensor.name], ReadInPieces(*tensor.source));
  }
  return tensors;
}

std::vector<std::string> NamesIn(const std::filesystem::path& path, const CheckpointOptions& options) {
  const absl::StatusOr<Tensors> tensors = LoadAll(path, options);
  if (!tensors.ok()) return {tensors.status().ToString()};
  std::vector<std::string> names;
  for (const auto& [name, tensor] : *tensors) names.push_back(name);
  return names;
}

}  // namespace gemmd
