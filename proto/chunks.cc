#include "proto/chunks.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "proto/wire.h"
#include "tensor/text.h"

namespace gemmd::wire {

absl::Status Chunker::Next(v1::Tensor& chunk) {
  const TensorSpec& spec = source_->spec();
  if (!std::exchange(started_, true)) EncodeHeader(spec, chunk);
  int64_t room = chunk_bytes_;
  for (Part part : kAllParts) {
    const int64_t bytes = std::min(room, spec.Bytes(part) - sent_[part]);
    if (bytes == 0) continue;
    ABSL_ASSIGN_OR_RETURN(const absl::Cord piece, source_->Read(part, sent_[part], bytes));
    SetPart(chunk, part, piece);
    sent_[part] += bytes;
    remaining_bytes_ -= bytes;
    room -= RoundUp(bytes, sizeof(double));  // So that the next part is not cut within an element.
  }
  return absl::OkStatus();
}

absl::Status Deliver(const v1::Tensor& chunk, TensorSink& sink) {
  if (!chunk.values().empty()) {
    ABSL_ASSIGN_OR_RETURN(const Tensor whole, Decode(chunk));
    if (whole.spec() != sink.spec()) return Invalid("values cannot be sent in chunks");
    return sink.Append(Part::kValues, whole.part(Part::kValues));
  }
  for (Part part : kAllParts) ABSL_RETURN_IF_ERROR(sink.Append(part, GetPart(chunk, part)));
  return absl::OkStatus();
}

absl::Status Assembler::Add(const v1::Tensor& chunk) {
  if (!builder_) {
    ABSL_ASSIGN_OR_RETURN(TensorSpec spec, DecodeHeader(chunk));
    builder_.emplace(std::move(spec));
  }
  return Deliver(chunk, *builder_);
}

absl::StatusOr<Tensor> Assembler::Finish() {
  if (!builder_) return Invalid("no tensor was sent");
  return builder_->Finish();
}

}  // namespace gemmd::wire
