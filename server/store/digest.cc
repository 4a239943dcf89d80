#include "server/store/digest.h"

#include <xxhash.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gemmd {
namespace {

std::string Hex(XXH128_hash_t hash) {
  return absl::StrCat(absl::Hex(hash.high64, absl::kZeroPad16), absl::Hex(hash.low64, absl::kZeroPad16));
}

// Callers keep digests, so unlike TensorSpec::ToString this text must never change.
std::string Describe(const TensorSpec& spec) {
  std::string text = absl::StrCat(spec.dtype, ":", absl::StrJoin(spec.shape, ","));
  if (spec.quant) {
    absl::StrAppend(&text, ":", spec.quant->scale_dtype, ":", spec.block_rows(), ":", spec.block_columns());
  }
  return text;
}

}  // namespace

void Digest::FreeState::operator()(XXH3_state_s* state) const { XXH3_freeState(state); }

Digest::Digest() {
  for (Part part : kAllParts) {
    states_[part].reset(XXH3_createState());
    XXH3_128bits_reset(states_[part].get());
  }
}

void Digest::Add(Part part, const absl::Cord& bytes) {
  for (std::string_view piece : bytes.Chunks())
    XXH3_128bits_update(states_[part].get(), piece.data(), piece.size());
}

std::string Digest::Finish(const TensorSpec& source, const TensorSpec& stored) const {
  std::string summary = absl::StrCat(Describe(source), ";", Describe(stored));
  for (Part part : kAllParts) absl::StrAppend(&summary, ";", Hex(XXH3_128bits_digest(states_[part].get())));
  return Hex(XXH3_128bits(summary.data(), summary.size()));
}

}  // namespace gemmd
