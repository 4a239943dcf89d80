#include "server/rpc/reply_writer.h"

#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "proto/wire.h"

namespace gemmd {
namespace {

constexpr int64_t kMostValues = 4096;
// For a result that needs several. An event loop may have to finish sending one while other connections wait.
constexpr int64_t kShortChunkBytes = 256 * kKiB;

}  // namespace

bool WantsValues(const v1::MatmulRequest& request) { return !request.a().tensor().values().empty(); }

ReplyWriter::ReplyWriter(const Backend& backend, Reply reply, bool wants_values)
    : resources_(backend.resources),
      reply_(std::move(reply)),
      as_values_(wants_values && std::holds_alternative<Tensor>(reply_.result) &&
                 SpecOf(reply_.result).elements() <= kMostValues) {
  backend.metrics.CountReply(reply_);
}

int64_t ReplyWriter::whole_bytes() const {
  const auto* result = std::get_if<Tensor>(&reply_.result);
  if (result == nullptr) return wire::kMessageBytes + 1;
  return ByteCount(as_values_ ? DType::kFloat64 : result->spec().dtype, result->spec().elements());
}

void ReplyWriter::WriteSummary(v1::MatmulResponse& response) const {
  wire::Encode(reply_.timing, *response.mutable_timing());
  response.set_kernel(reply_.kernel);
  response.set_device(resources_.device->info().id);
  response.set_batch_size(reply_.batch_size);
}

void ReplyWriter::WriteWhole(v1::MatmulResponse& response) const {
  WriteSummary(response);
  const auto& result = std::get<Tensor>(reply_.result);
  if (!as_values_) return wire::Encode(result, *response.mutable_result());
  const std::vector<double> values = result.Values();
  wire::EncodeHeader(result.spec(), *response.mutable_result());
  response.mutable_result()->mutable_values()->Assign(values.begin(), values.end());
}

absl::StatusOr<bool> ReplyWriter::WriteChunk(v1::MatmulResponse& response) {
  if (as_values_) {
    WriteWhole(response);
    return false;
  }
  if (!chunker_) {
    WriteSummary(response);
    if (const auto* resident = std::get_if<TensorHandle>(&reply_.result)) {
      ABSL_ASSIGN_OR_RETURN(download_, Download::Begin(resources_, *resident));
    }
    chunker_.emplace(download_ != nullptr ? download_->source() : std::get<Tensor>(reply_.result),
                     whole_bytes() > wire::kChunkBytes ? kShortChunkBytes : wire::kChunkBytes);
  }
  ABSL_RETURN_IF_ERROR(chunker_->Next(*response.mutable_result()));
  return !chunker_->done();
}

}  // namespace gemmd
