#include "client/cli/load/target_builder.h"

#include <algorithm>
#include <future>

#include "absl/strings/str_format.h"
#include "client/cli/load/gemmd_protocol.h"
#include "proto/wire.h"
#include "tensor/portability.h"
#include "tensor/random.h"
#include "tensor/reference.h"

namespace gemmd::load {
namespace {

constexpr int64_t kLargestRandomElements = int64_t{1} << 31;
// Large probes are fewer, since each is held with its answer.
constexpr int64_t kProbeElements = 32 * kMiB;

absl::Status CheckRandom(std::string_view what, const TensorSpec& spec) {
  ABSL_RETURN_IF_ERROR(WithContext(what, spec.Validate()));
  if (spec.elements() <= kLargestRandomElements) return absl::OkStatus();
  return Invalid(what, " would be ", spec.ToString(), ", and the limit is 2^31 elements");
}

DType InputType(const Recipe& recipe) { return recipe.dtype.value_or(DType::kBFloat16); }

std::string Describe(const Recipe& recipe, const TensorSpec& input, const TensorSpec& weight) {
  std::string text = absl::StrCat(input.ToString(), " on ");
  if (!recipe.weight.name.empty()) absl::StrAppend(&text, recipe.weight.name, ", ");
  if (recipe.weights > 1) absl::StrAppend(&text, recipe.weights, " weights of ");
  absl::StrAppend(&text, weight.ToString());
  if (recipe.call.options.quantize_activations) absl::StrAppend(&text, ", activations in FP8");
  if (recipe.call.priority != 0) absl::StrAppend(&text, ", priority ", recipe.call.priority);
  return text;
}

absl::Status CheckFitsInAMessage(const Probe& probe) {
  constexpr int64_t kPayloadBytes = wire::kMessageBytes - 4 * kKiB;  // The rest is for the other fields.
  MatmulOptions options = probe.call.options;
  options.transpose_b = true;
  ABSL_ASSIGN_OR_RETURN(const Product product,
                        InferProduct({probe.input.spec(), probe.weight.spec}, options));
  if (std::max(probe.input.spec().TotalBytes(), product.result.TotalBytes()) > kPayloadBytes)
    return absl::OutOfRangeError(
        "a request or its result is too large for one message; use --transport=client");
  return absl::OkStatus();
}

}  // namespace

Tensor RandomWeight(int64_t n, int64_t k) { return RandomTensor({DType::kBFloat16, {n, k}}, /*seed=*/1000); }

absl::StatusOr<Target> TargetBuilder::Build(absl::Span<const Recipe> recipes, Transport transport) {
  Target target = {.address = address_, .options = options_.client};
  for (const Recipe& recipe : recipes) ABSL_RETURN_IF_ERROR(Add(recipe, transport, target.workload));
  if (transport != Transport::kClient)
    target.protocol = GemmdProtocol(target.workload, options_.client.timeout);
  target.call_client = [clients = clients_](const Probe& probe, int caller) {
    return ToReply(clients[caller % clients.size()].Linear(probe.input, probe.weight, probe.call));
  };
  return target;
}

absl::StatusOr<TargetBuilder::Family*> TargetBuilder::FindFamily(const WeightChoice& choice) {
  if (const auto found = std::ranges::find(families_, choice, &Family::choice); found != families_.end())
    return &*found;
  Family family = {.choice = choice};
  if (choice.name.empty()) {
    const auto [n, k] = choice.shape;
    ABSL_RETURN_IF_ERROR(CheckRandom("the weight", {DType::kBFloat16, {n, k}}));
    family.original = RandomWeight(n, k);
  } else {
    ABSL_ASSIGN_OR_RETURN(const StoredTensor weight, clients_.front().Find(choice.name));
    if (weight.spec.shape.size() != 2)
      return Invalid("the weight must be N x K, not ", weight.spec.ToString());
    family.stored = {weight};
    family.stored.front().bias = nullptr;  // Only the client would add it.
  }
  return &families_.emplace_back(std::move(family));
}

absl::Status TargetBuilder::Grow(Family& family, int count) const {
  if (std::ssize(family.stored) >= count) return absl::OkStatus();
  if (!family.choice.name.empty())
    return Invalid("there is only one weight named ", Quoted(family.choice.name));
  const int64_t channels = family.original.spec().rows();
  if (count > std::max<int64_t>(channels, 1))
    return Invalid(count, " different weights need N to be at least ", count, ", and it is ", channels);

  std::vector<StoredTensor> stored = family.stored;
  stored.resize(count);
  const PutOptions options = {.store_as = family.choice.store_as,
                              .group_size = family.choice.group_size,
                              .idle_lifetime_seconds = options_.idle_seconds};
  std::atomic<size_t> next = family.stored.size();
  const auto upload = [&](const Client& client) -> absl::Status {
    for (size_t i = next++; i < stored.size(); i = next++) {
      ABSL_ASSIGN_OR_RETURN(stored[i], client.Put(CycleRows(family.original, i, channels), options));
    }
    return absl::OkStatus();
  };
  std::vector<std::future<absl::Status>> uploads(clients_.size());
  for (size_t i = 0; i < clients_.size(); ++i)
    uploads[i] = std::async(std::launch::async, upload, clients_[i]);
  for (std::future<absl::Status>& uploaded : uploads) ABSL_RETURN_IF_ERROR(uploaded.get());
  family.stored = std::move(stored);
  return absl::OkStatus();
}

absl::StatusOr<const AnswerKey*> TargetBuilder::FindKey(Family& family, const Recipe& recipe) const {
  for (const auto& [dtype, options, key] : family.keys) {
    if (dtype == InputType(recipe) && options == recipe.call.options) return &key;
  }
  const absl::StatusOr<Tensor> weight = clients_.front().Get(family.stored.front());
  ABSL_RETURN_IF_ERROR(WithContext("reading the weight, to check the answers", weight.status()));
  ABSL_ASSIGN_OR_RETURN(AnswerKey key, AnswerKey::Create(InputType(recipe), *weight, recipe.call.options));
  family.keys.push_back({InputType(recipe), recipe.call.options, std::move(key)});
  return &family.keys.back().key;
}

absl::Status TargetBuilder::Add(const Recipe& recipe, Transport transport, Workload& workload) {
  ABSL_ASSIGN_OR_RETURN(Family* const family, FindFamily(recipe.weight));
  ABSL_RETURN_IF_ERROR(Grow(*family, recipe.weights));
  const TensorSpec& weight = family->stored.front().spec;
  const TensorSpec input{InputType(recipe), {recipe.rows, weight.columns()}};
  ABSL_RETURN_IF_ERROR(CheckRandom("an input", input));
  ABSL_ASSIGN_OR_RETURN(const AnswerKey* const key, FindKey(*family, recipe));

  const int64_t affordable =
      kProbeElements / recipe.rows / std::max<int64_t>(weight.rows() + weight.columns(), 1);
  const int64_t count = RoundUp(std::clamp<int64_t>(affordable, 1, key->distinct_rows()), recipe.weights);
  std::vector<AnswerKey::Answer> answers;
  for (int64_t i = 0; i < count; ++i) {
    Probe probe = {.kind = static_cast<int>(workload.kinds.size()),
                   .share = recipe.share / static_cast<double>(count),
                   .input = key->Input(i, recipe.rows),
                   .weight = family->stored[i % recipe.weights],
                   .call = recipe.call};
    probe.call.whole = transport != Transport::kClient;
    if (probe.call.whole) ABSL_RETURN_IF_ERROR(CheckFitsInAMessage(probe));
    ABSL_ASSIGN_OR_RETURN(const MatmulResult alone,
                          clients_.front().Linear(probe.input, probe.weight, probe.call));
    answers.push_back({.first_row = i, .first_channel = i % recipe.weights, .result = alone.tensor});
    probe.answer = alone.tensor.part(Part::kValues);
    workload.probes.push_back(std::move(probe));
  }

  const Kind& kind = workload.kinds.emplace_back(
      Kind{.name = Describe(recipe, input, weight),
           .inputs = static_cast<int>(count),
           .error = key->Error(answers),
           .tolerance = Tolerance(input, weight, recipe.call.options, answers.front().result.spec().dtype)});
  if (kind.error <= kind.tolerance) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("the answers for %s are outside the tolerance: %.1e from FP64, where %.1e is allowed",
                      kind.name, kind.error, kind.tolerance));
}

}  // namespace gemmd::load
