#include "server/engine/keep.h"

#include <algorithm>
#include <vector>

#include "absl/status/status_macros.h"
#include "server/store/digest.h"
#include "server/store/download.h"
#include "server/store/tensor_store.h"

namespace gemmd {
namespace {

constexpr int64_t kPieceBytes = 4 * kMiB;

absl::Status SetDigest(const std::shared_ptr<ResidentTensor>& result, Resources& resources) {
  ABSL_ASSIGN_OR_RETURN(const auto download, Download::Begin(resources, result));
  const TensorSpec& spec = result->tensor.spec();
  Digest digest;
  for (int64_t offset = 0, end = spec.TotalBytes(); offset < end; offset += kPieceBytes) {
    ABSL_ASSIGN_OR_RETURN(
        const absl::Cord piece,
        download->source().Read(Part::kValues, offset, std::min(kPieceBytes, end - offset)));
    digest.Add(Part::kValues, piece);
  }
  result->digest = digest.Finish(spec, spec);
  return absl::OkStatus();
}

}  // namespace

absl::Status KeepResults(Job& job, Resources& resources) {
  std::vector<TensorStore::Addition> additions;
  std::vector<size_t> steps;
  for (size_t index = 0; index < job.steps.size(); ++index) {
    const Step& step = job.steps[index];
    if (!step.keep) continue;
    ABSL_RETURN_IF_ERROR(job.InStep(index, SetDigest(step.device_result, resources)));
    step.device_result->reservation.MakeLasting();
    additions.push_back({step.keep->name, step.device_result, step.keep->idle_lifetime});
    steps.push_back(index);
  }
  if (additions.empty()) return absl::OkStatus();
  size_t refused = 0;
  const absl::Status status = WithContext("keep", job.store->PutAll(absl::MakeSpan(additions), refused));
  return job.InStep(steps[refused], status);
}

}  // namespace gemmd
