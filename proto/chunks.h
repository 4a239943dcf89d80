// Cuts a tensor into messages and joins them again. Every transfer, in either direction, goes through here.
#pragma once

#include <cstdint>
#include <optional>

#include "gemmd/v1/tensor.pb.h"
#include "tensor/portability.h"
#include "tensor/sink.h"

namespace gemmd::wire {

// Well under the 4 MiB that gRPC clients accept by default.
constexpr int64_t kChunkBytes = kMiB;

class Chunker {
 public:
  // `source` must outlive it.
  explicit Chunker(const TensorSource& source, int64_t chunk_bytes = kChunkBytes)
      : source_(&source), chunk_bytes_(chunk_bytes), remaining_bytes_(source.spec().TotalBytes()) {}

  bool done() const { return started_ && remaining_bytes_ == 0; }

  // Fills the empty message `chunk`. The first gets the header too.
  absl::Status Next(v1::Tensor& chunk);

 private:
  const TensorSource* source_;
  int64_t chunk_bytes_;
  PerPart<int64_t> sent_;
  int64_t remaining_bytes_;
  bool started_ = false;
};

// Gives a chunk's bytes, or its values as bytes, to `sink`. The header is not looked at.
absl::Status Deliver(const v1::Tensor& chunk, TensorSink& sink);

// Joins chunks in host memory.
class Assembler {
 public:
  absl::Status Add(const v1::Tensor& chunk);
  absl::StatusOr<Tensor> Finish();

 private:
  std::optional<TensorBuilder> builder_;
};

}  // namespace gemmd::wire
