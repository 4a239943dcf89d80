#include "tensor/checkpoint/catalog.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/strip.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

bool HasEightBits(const SavedTensor& tensor) {
  return tensor.array.ok() && Bits(tensor.array->spec().dtype) == 8 && tensor.shape.size() > 1;
}

// If the module holds a quantized weight or a part of one, the ending of its main tensor. It errs towards
// yes, because a part that was stored alone would give wrong results.
std::optional<std::string_view> QuantizedWeight(const Module& module, bool quantized_model) {
  constexpr std::array<std::string_view, 7> kSigns = {"qweight",      "weight_packed",    "qzeros",
                                                      "weight_scale", "weight_scale_inv", "weight_zero_point",
                                                      "weight_g_idx"};
  const auto* sign =
      std::ranges::find_if(kSigns, [&](std::string_view name) { return module.contains(name); });
  if (const auto weight = module.find("weight"); weight != module.end()) {
    const bool has_company = module.size() > 1 + module.count("bias");
    if (sign != kSigns.end() || (HasEightBits(*weight->second) && (quantized_model || has_company)))
      return weight->first;
  }
  return sign == kSigns.end() ? std::nullopt : std::optional(*sign);
}

// Such as the stacked FP8 weights of a mixture of experts, which are not named "weight".
bool HasScales(const Module& module, std::string_view ending) {
  const std::string scales = absl::StrCat(ending, "_scale");
  const auto next = module.lower_bound(scales);
  return next != module.end() && next->first.starts_with(scales);
}

bool Matches(const std::string& pattern, const Entry& entry) {
  const std::array spellings = {entry.name, entry.key,
                                entry.quantized.empty() ? entry.key : entry.name + ".weight"};
  return std::ranges::any_of(spellings, [&](const std::string& spelling) {
    return pattern == spelling || fnmatch(pattern.c_str(), spelling.c_str(), 0) == 0;
  });
}

// With the keys that their biases would have.
absl::StatusOr<std::set<std::string>> KeysLike(const std::vector<std::string>& patterns,
                                               const std::vector<Entry>& entries) {
  std::set<std::string> keys;
  for (const std::string& pattern : patterns) {
    bool matched = false;
    for (const Entry& entry : entries) {
      if (!Matches(pattern, entry)) continue;
      matched = true;
      keys.insert({entry.key, entry.name + ".bias"});
    }
    if (!matched) return absl::NotFoundError(absl::StrCat("it has no tensor like ", Quoted(pattern)));
  }
  return keys;
}

}  // namespace

std::vector<Entry> Catalog(const SavedTensors& tensors, bool quantized_model) {
  std::map<std::string_view, Module> modules;  // By prefix, with its dot.
  for (const auto& [key, tensor] : tensors) {
    const size_t ending = key.rfind('.') + 1;
    modules[std::string_view(key).substr(0, ending)][std::string_view(key).substr(ending)] = &tensor;
  }
  std::vector<Entry> entries;
  for (const auto& [prefix, module] : modules) {
    const std::optional<std::string_view> weight = QuantizedWeight(module, quantized_model);
    for (const auto& [ending, tensor] : module) {
      if (weight && ending != *weight && ending != "bias") continue;
      const bool quantized = ending == weight || (HasEightBits(*tensor) && HasScales(module, ending));
      entries.push_back({std::string(absl::StripSuffix(
                             absl::StrCat(prefix, ending == weight ? "weight" : ending), ".weight")),
                         absl::StrCat(prefix, ending), tensor, quantized ? module : Module()});
    }
  }
  std::ranges::sort(entries, {}, &Entry::name);
  return entries;
}

absl::StatusOr<std::vector<Entry>> Choose(const std::vector<Entry>& entries,
                                          const std::vector<std::string>& patterns,
                                          const std::vector<std::string>& excluded) {
  ABSL_ASSIGN_OR_RETURN(const std::set<std::string> wanted, KeysLike(patterns, entries));
  ABSL_ASSIGN_OR_RETURN(const std::set<std::string> unwanted, KeysLike(excluded, entries));
  std::vector<Entry> chosen;
  std::ranges::copy_if(entries, std::back_inserter(chosen), [&](const Entry& entry) {
    return (patterns.empty() || wanted.contains(entry.key)) && !unwanted.contains(entry.key);
  });
  return chosen;
}

}  // namespace gemmd
