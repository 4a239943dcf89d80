#include "tensor/checkpoint/contents.h"

#include <re2/re2.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "tensor/checkpoint/json_file.h"
#include "tensor/files/npy.h"
#include "tensor/files/safetensors.h"

namespace gemmd {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormats =
    "gemmd reads .npy and .safetensors; convert .bin, .pt, .npz and .gguf files to one of those";

bool IsNpy(const fs::path& path) { return absl::EndsWithIgnoreCase(path.native(), ".npy"); }
bool IsSafetensors(const fs::path& path) { return absl::EndsWithIgnoreCase(path.native(), ".safetensors"); }
bool IsIndex(const fs::path& path) {
  return RE2::PartialMatch(path.filename().native(), R"(\.safetensors\.index(\.\w+)?\.json$)");
}

// For "model-00002-of-00003.safetensors", all three. Empty for a file that is not named as a shard.
std::vector<fs::path> ShardsLike(const fs::path& path) {
  std::string before;
  std::string total;
  std::string after;
  if (!RE2::FullMatch(path.filename().native(), R"((.*-)\d+-of-(\d{1,6})(\..*))", &before, &total, &after))
    return {};
  const auto shard = [&](int number) {
    return path.parent_path() / absl::StrFormat("%s%0*d-of-%s%s", before, total.size(), number, total, after);
  };
  // Most writers count from 1. Of those that count from 0, some give the last number and some the count.
  const bool from_zero = exists(shard(0));
  std::vector<fs::path> shards;
  for (int number = 1; number <= std::stoi(total) - int{from_zero}; ++number) shards.push_back(shard(number));
  return shards;
}

absl::Status Add(const std::string& key, const SavedTensor& tensor, Contents& contents) {
  const auto [entry, added] = contents.tensors.try_emplace(key, tensor);
  if (added) return absl::OkStatus();
  return Invalid(Quoted(key), " is in both ", Quoted(entry->second.bytes.path().native()), " and ",
                 Quoted(tensor.bytes.path().native()), "; name the file to load, or move one away");
}

absl::Status AddNpy(const fs::path& path, Contents& contents) {
  ABSL_ASSIGN_OR_RETURN(const SavedTensor tensor, InspectNpy(path));
  return Add(path.stem(), tensor, contents);
}

absl::Status AddSafetensors(const fs::path& path, Contents& contents) {
  ABSL_ASSIGN_OR_RETURN(const SavedTensors tensors, OpenSafetensors(path));
  for (const auto& [key, tensor] : tensors) ABSL_RETURN_IF_ERROR(Add(key, tensor, contents));
  return absl::OkStatus();
}

// Returns the shards.
absl::StatusOr<std::set<fs::path>> AddIndexed(const fs::path& index, Contents& contents) {
  ABSL_ASSIGN_OR_RETURN(const Json json, ReadJsonObject(index));
  return ReadingJson(index, [&]() -> absl::StatusOr<std::set<fs::path>> {
    std::set<fs::path> shards;
    for (const auto& [key, name] : json.at("weight_map").get<std::map<std::string, std::string>>()) {
      const fs::path relative = fs::path(name).lexically_normal();
      if (relative.is_absolute() || relative.native().starts_with("../"))
        return Invalid("the shard ", Quoted(name), " is outside its folder");
      const fs::path shard = index.parent_path() / relative;
      if (shards.insert(shard).second) ABSL_RETURN_IF_ERROR(AddSafetensors(shard, contents));
      if (const auto found = contents.tensors.find(key);
          found == contents.tensors.end() || found->second.bytes.path() != shard) {
        return Invalid("it puts ", Quoted(key), " in ", Quoted(name), ", which has no such tensor");
      }
    }
    return shards;
  });
}

// Sorted, and without hidden files, such as the "._" twins that macOS leaves.
std::set<fs::path> List(const fs::path& folder) {
  std::set<fs::path> paths;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (!path.filename().native().starts_with('.')) paths.insert(path);
  }
  return paths;
}

absl::Status Ambiguous(const fs::path& one, const fs::path& other) {
  return Invalid("either ", Quoted(one.native()), " or ", Quoted(other.native()),
                 " could be the model; name the one to load");
}

absl::Status AddFolder(const fs::path& folder, Contents& contents) {
  const std::set<fs::path> paths = List(folder);
  std::vector<fs::path> indexes;
  std::ranges::copy_if(paths, std::back_inserter(indexes), IsIndex);
  if (indexes.size() > 1) return Ambiguous(indexes[0], indexes[1]);
  std::set<fs::path> shards;
  if (!indexes.empty()) {
    ABSL_ASSIGN_OR_RETURN(shards, AddIndexed(indexes[0], contents));
  }
  for (const fs::path& path : paths) {
    if (shards.contains(path)) continue;
    if (IsNpy(path)) {
      ABSL_RETURN_IF_ERROR(AddNpy(path, contents));
    } else if (IsSafetensors(path) && indexes.empty()) {
      for (const fs::path& shard : ShardsLike(path)) {
        if (!paths.contains(shard))
          return absl::NotFoundError(absl::StrCat("the shard ", Quoted(shard.native()), " is missing"));
      }
      ABSL_RETURN_IF_ERROR(AddSafetensors(path, contents));
    } else if (IsSafetensors(path)) {
      if (indexes[0].native() == path.native() + ".index.json") return Ambiguous(path, indexes[0]);
      contents.notes.push_back(absl::StrCat("passing over ", Quoted(path.native()), ": the index omits it"));
    } else if (std::error_code error; is_directory(path, error)) {
      contents.notes.push_back(absl::StrCat("passing over the folder ", Quoted(path.native())));
    }
  }
  if (!contents.tensors.empty()) return absl::OkStatus();
  return Invalid(Quoted(folder.native()), ": there are no weights directly in this folder. ", kFormats);
}

// A cache keeps each revision of a model in snapshots/, and the names of branches in refs/.
absl::StatusOr<fs::path> ChooseSnapshot(const fs::path& model) {
  if (std::string revision; std::ifstream(model / "refs/main") >> revision)
    return model / "snapshots" / revision;
  const std::set<fs::path> snapshots = List(model / "snapshots");
  if (snapshots.size() > 1) return Ambiguous(*snapshots.begin(), *snapshots.rbegin());
  return snapshots.empty() ? model : *snapshots.begin();
}

// A folder may have more files than the 1,024 that a process is usually allowed until it asks.
void AllowManyOpenFiles() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

// Throws fs::filesystem_error. Links are never resolved: in a cache they lead away from the model's other
// files.
absl::Status AddPath(fs::path path, Contents& contents) {
  AllowManyOpenFiles();
  if (is_directory(path)) {
    if (is_directory(path / "snapshots") &&
        absl::StrContains(canonical(path).filename().native(), "models--")) {
      ABSL_ASSIGN_OR_RETURN(path, ChooseSnapshot(path));
    }
    contents.config_folder = path;
    return AddFolder(path, contents);
  }
  if (IsNpy(path) || InspectNpy(path).ok()) return AddNpy(path, contents);
  contents.config_folder = path.parent_path();
  if (IsIndex(path)) return AddIndexed(path, contents).status();
  if (ShardsLike(path).size() > 1)
    contents.notes.push_back(absl::StrCat(Quoted(path.native()), " is one shard; name its folder for all"));
  absl::Status status = AddSafetensors(path, contents);
  if (IsSafetensors(path) || !absl::IsInvalidArgument(status)) return status;
  return Invalid(status.message(), ". ", kFormats);
}

}  // namespace

absl::StatusOr<Contents> ReadContents(const fs::path& path) {
  try {
    Contents contents;
    ABSL_RETURN_IF_ERROR(AddPath(path, contents));
    return contents;
  } catch (const fs::filesystem_error& error) {
    return absl::ErrnoToStatus(error.code().value(), Quoted(error.path1().native()));
  }
}

}  // namespace gemmd
