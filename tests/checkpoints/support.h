// Makes and reads checkpoints for tests.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tensor/checkpoint/checkpoint.h"
#include "tests/support/testing.h"

namespace gemmd {

constexpr DType kInt32 = DType::kInt32;

using Tensors = std::map<std::string, Tensor>;

// A new and empty one.
std::filesystem::path NewFolder();
// A new folder with a copy of a checkpoint that make_samples.py wrote, and `patch` merged into its
// quantization_config.
std::filesystem::path CopySample(const std::string& name, const std::string& patch = "{}");

void Write(const std::filesystem::path& path, std::string_view bytes);
void WriteSafetensors(const std::filesystem::path& path, const Tensors& tensors);
// Replaces or adds tensors in a folder's model.safetensors. A default Tensor removes one.
void Change(const std::filesystem::path& folder, const Tensors& changes);

// Reads in pieces of an awkward size.
absl::StatusOr<Tensor> ReadInPieces(const TensorSource& source, int64_t piece_bytes = 24);
absl::StatusOr<Tensors> LoadAll(const std::filesystem::path& path, const CheckpointOptions& options = {});
std::vector<std::string> NamesIn(const std::filesystem::path& path, const CheckpointOptions& options = {});

inline auto IsRefused(const std::string& what) { return Fails(StatusCode::kUnimplemented, what); }

}  // namespace gemmd
