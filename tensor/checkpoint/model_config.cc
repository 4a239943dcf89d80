#include "tensor/checkpoint/model_config.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "tensor/checkpoint/quantization_config.h"

namespace gemmd {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<Json> ReadIfPresent(const fs::path& path) {
  // A link whose target is missing is a download that did not finish, not an absent file.
  std::error_code error;
  return exists(symlink_status(path, error)) ? ReadJsonObject(path) : Json::object();
}

// These are all the models in Transformers that have Conv1D layers. One with code of its own may have them
// too.
std::optional<bool> UsesConv1D(const Json& model) {
  constexpr std::array<std::string_view, 7> kModelTypes = {
      "gpt2", "gpt-sw3", "openai-gpt", "imagegpt", "decision_transformer", "clvp", "clvp_decoder"};
  if (!model.contains("model_type") || model.contains("auto_map")) return std::nullopt;
  if (std::ranges::count(kModelTypes, model.at("model_type").get<std::string>()) > 0) return true;
  // Which names belong to a model within this one is known only for encoders and decoders.
  if (std::ranges::any_of(model, [](const Json& part) { return UsesConv1D(part) == true; }))
    return std::nullopt;
  return false;
}

Json FindQuantizationConfig(const Json& config) {
  for (const char* place :
       {"/quantization_config", "/text_config/quantization_config", "/compression_config"}) {
    if (const Json::json_pointer pointer(place); config.contains(pointer)) return config.at(pointer);
  }
  return Json::object();
}

// Adds the settings in a quantizer's own file to those from config.json.
absl::StatusOr<Json> Merge(Json settings, Json own, const char* method) {
  for (const auto& [old_key, key] : {std::pair("w_bit", "bits"), std::pair("q_group_size", "group_size")}) {
    if (own.contains(old_key)) own.emplace(key, own.at(old_key));
  }
  for (const char* key : {"quant_method", "bits", "group_size", "format", "checkpoint_format", "version"}) {
    if (!own.contains(key) || !settings.contains(key)) continue;
    if (const std::string here = own.at(key).dump(), there = settings.at(key).dump();
        !absl::EqualsIgnoreCase(here, there)) {
      return Invalid("its ", key, " is ", Quoted(here), ", but config.json says ", Quoted(there));
    }
  }
  own.update(settings);
  own.emplace("quant_method", method);
  return own;
}

absl::StatusOr<ModelConfig> ParseModel(const Json& config) {
  ModelConfig model{.vocabulary_size = config.value("vocab_size", int64_t{0})};
  if (const auto uses = UsesConv1D(config)) model.uses_conv1d[""] = *uses;
  for (const std::string part : {"encoder", "decoder"}) {
    if (const auto uses = UsesConv1D(config.value(part, Json()))) model.uses_conv1d[part + "."] = *uses;
  }
  return model;
}

}  // namespace

absl::StatusOr<ModelConfig> ModelConfig::Read(const fs::path& folder) {
  fs::path file = folder / "config.json";
  ABSL_ASSIGN_OR_RETURN(const Json config, ReadIfPresent(file));
  ABSL_ASSIGN_OR_RETURN(ModelConfig model, ReadingJson(file, [&] { return ParseModel(config); }));
  Json settings = FindQuantizationConfig(config);
  for (const auto& [name, method] :
       {std::pair("quantize_config.json", "gptq"), std::pair("quant_config.json", "awq")}) {
    ABSL_ASSIGN_OR_RETURN(const Json own, ReadIfPresent(folder / name));
    if (!own.contains("bits") && !own.contains("w_bit")) continue;
    if (settings.empty()) file = folder / name;
    ABSL_ASSIGN_OR_RETURN(settings, ReadingJson(folder / name, [&] { return Merge(settings, own, method); }));
  }
  if (!settings.empty()) {
    ABSL_ASSIGN_OR_RETURN(model.quantization,
                          ReadingJson(file, [&] { return ParseQuantizationConfig(settings); }));
  }
  return model;
}

absl::StatusOr<bool> ModelConfig::IsConv1D(std::string_view layer, std::optional<bool> told) const {
  static constexpr LazyRE2 kNames = {R"((.*\.)?(c_attn|q_attn|c_proj|c_fc2?))"};
  if (!RE2::FullMatch(layer, *kNames)) return false;
  if (told) return *told;
  const auto model = std::find_if(uses_conv1d.rbegin(), uses_conv1d.rend(),
                                  [&](const auto& entry) { return layer.starts_with(entry.first); });
  if (model != uses_conv1d.rend()) return model->second;
  return Invalid(
      "GPT-2 saves a layer of this name as K x N and other models as N x K, and no config.json gives a "
      "model_type that settles it; pass --conv1d or --no-conv1d");
}

}  // namespace gemmd
