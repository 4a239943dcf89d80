// gemmctl put.
#include <fnmatch.h>

#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "client/cli/command.h"
#include "tensor/files/npy.h"
#include "tensor/files/safetensors.h"

namespace gemmd::cli {
namespace {

struct Flags {
  std::string path;
  std::vector<std::string> patterns;
  bool transpose = false;
  std::optional<int64_t> rows;
  PutOptions put;
};

using Selection = std::map<std::string, FileArray>;

// A quantized checkpoint keeps a weight in several tensors. One of them alone would give wrong results.
absl::Status CheckUnquantized(const NamedArrays& arrays, const std::string& key) {
  if (key.ends_with("qweight") || key.ends_with("weight_packed") || arrays.contains(key + "_scale") ||
      arrays.contains(key + "_scale_inv")) {
    return absl::UnimplementedError(
        absl::StrCat(Quoted(key), " is part of a quantized checkpoint, and put reads only dense tensors"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Selection> SelectLayers(const Flags& flags) {
  ABSL_ASSIGN_OR_RETURN(const NamedArrays arrays, OpenSafetensors(flags.path));
  Selection selection;
  absl::flat_hash_set<std::string> unmatched(flags.patterns.begin(), flags.patterns.end());
  for (const auto& [key, array] : arrays) {
    const std::string name(absl::StripSuffix(key, ".weight"));
    bool chosen = flags.patterns.empty();
    for (const std::string& pattern : flags.patterns) {
      if (pattern != key && pattern != name && fnmatch(pattern.c_str(), key.c_str(), 0) != 0) continue;
      chosen = true;
      unmatched.erase(pattern);
    }
    if (!chosen) continue;
    ABSL_RETURN_IF_ERROR(CheckUnquantized(arrays, key));
    if (!array.ok()) {
      absl::FPrintF(stderr, "gemmctl: passing over %s: %s\n", Quoted(key), array.status().message());
    } else if (!selection.emplace(name, *array).second) {
      return Invalid("two tensors would both be named ", Quoted(name), "; choose one with --tensor");
    }
  }
  if (!unmatched.empty())
    return absl::NotFoundError(
        absl::StrCat(Quoted(flags.path), " has no tensor like ", Quoted(*unmatched.begin())));
  if (selection.empty()) return Invalid("nothing in ", Quoted(flags.path), " can be stored");
  return selection;
}

absl::StatusOr<Selection> Select(const Flags& flags) {
  const std::filesystem::path path = flags.path;
  Selection selection;
  if (path.extension() == ".safetensors" || !flags.patterns.empty()) {
    ABSL_ASSIGN_OR_RETURN(selection, SelectLayers(flags));
  } else {
    ABSL_ASSIGN_OR_RETURN(FileArray array, OpenNpy(path));
    selection.emplace(path.stem(), std::move(array));
  }
  if (selection.size() > 1 && (!flags.put.name.empty() || flags.rows)) {
    return Invalid("--name and --rows need a single tensor, but there are ", selection.size(),
                   "; choose one with --tensor");
  }
  return selection;
}

absl::StatusOr<StoredTensor> PutOne(const Client& client, const Flags& flags, const std::string& name,
                                    FileArray array, bool alone) {
  // Among many tensors, only matrices are weights. Biases and norms stay as they are.
  const bool is_weight = alone || array.spec().shape.size() == 2;
  PutOptions options =
      is_weight ? flags.put : PutOptions{.idle_lifetime_seconds = flags.put.idle_lifetime_seconds};
  if (options.name.empty()) options.name = name;
  if (flags.transpose && is_weight) {
    ABSL_ASSIGN_OR_RETURN(array, array.Transposed());
  }
  if (flags.rows) {
    ABSL_ASSIGN_OR_RETURN(array, array.Head(*flags.rows));
  }
  return client.Put(array, options);
}

absl::Status Put(const Flags& flags, const Connector& connect) {
  ABSL_ASSIGN_OR_RETURN(const Selection selection, Select(flags));
  ABSL_ASSIGN_OR_RETURN(const Client client, connect());
  std::vector<StoredTensor> added;
  for (const auto& [name, array] : selection) {
    const bool existed = selection.size() == 1 || !absl::IsNotFound(client.Find(name).status());
    const absl::StatusOr<StoredTensor> stored = PutOne(client, flags, name, array, selection.size() == 1);
    if (!stored.ok()) {
      for (const StoredTensor& tensor : added) client.Delete(tensor).IgnoreError();
      return WithContext(
          added.empty() ? Quoted(name)
                        : absl::StrCat("took back ", added.size(), " tensors, because of ", Quoted(name)),
          stored.status());
    }
    Print(*stored);
    if (!existed) added.push_back(*stored);
  }
  return absl::OkStatus();
}

}  // namespace

Command AddPut(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* command = app.add_subcommand("put", "Store tensors from a .npy or .safetensors file");
  command->footer("A tensor is named after its .npy file, or by its key without \".weight\".");
  command->add_option("file", flags->path, "The file")->required();
  command->add_option("--name", flags->put.name, "Another name, for a single tensor");
  command
      ->add_option("--tensor", flags->patterns,
                   "A key or glob in a .safetensors file; may be repeated; all by default")
      ->allow_extra_args(false);
  AddTypeOption(*command, "--store-as", flags->put.store_as,
                "Quantize matrices to int4 or float8_e4m3fn, or round them to a float type");
  command->add_option("--group-size", flags->put.group_size,
                      "For int4: 32, 64, a multiple of 128 (the default), or 0 for the whole row");
  command->add_flag("--transpose", flags->transpose,
                    "Transpose matrices first, for files that hold weights as K x N");
  command->add_option("--rows", flags->rows, "Store only this many of the first rows");
  command->add_option("--idle-seconds", flags->put.idle_lifetime_seconds,
                      "Delete a tensor once it has gone unused for this long");
  return {command, [flags](const Connector& connect) { return Put(*flags, connect); }};
}

}  // namespace gemmd::cli
