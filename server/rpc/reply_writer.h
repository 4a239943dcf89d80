// Turns a Reply into a MatmulResponse, whole or in chunks.
#pragma once

#include <memory>
#include <optional>

#include "gemmd/v1/matmul.pb.h"
#include "proto/chunks.h"
#include "server/rpc/backend.h"
#include "server/store/download.h"

namespace gemmd {

// Whether a result should be given as numbers, for someone who typed the request by hand.
bool WantsValues(const v1::MatmulRequest& request);

// Holds the reply's memory and its reservation, so keep it until the last message has been sent.
class ReplyWriter {
 public:
  ReplyWriter(const Backend& backend, Reply reply, bool wants_values);

  // About what WriteWhole would put in a message; or more than any holds, if a result must still be
  // downloaded.
  int64_t whole_bytes() const;

  // It leaves out a result that must still be downloaded.
  void WriteWhole(v1::MatmulResponse& response) const;

  // Returns whether more chunks follow.
  absl::StatusOr<bool> WriteChunk(v1::MatmulResponse& response);

 private:
  bool AsValues(const Operand& result) const;
  void WriteOutput(const Reply::Output& output, v1::MatmulResponse& response) const;

  Resources& resources_;
  const Reply reply_;
  const bool wants_values_;
  std::unique_ptr<Download> download_;
  std::optional<wire::Chunker> chunker_;
};

}  // namespace gemmd
