#include "server/rpc/stream_outbox.h"

#include <iterator>
#include <utility>

#include "proto/status.h"

namespace gemmd {
namespace {

// Adds the answer to the message's bundle if it was asked for in one, and the bundle has `room` for it.
bool AddToBundle(const Answer& answer, int64_t& room, v1::MatmulStreamResponse& message) {
  const auto* writer = std::get_if<std::unique_ptr<ReplyWriter>>(&answer.outcome);
  room -= writer != nullptr ? (*writer)->whole_bytes() : 0;
  if (!answer.ticket.bundled || room < 0) return false;
  v1::BundledResponse& response = *message.mutable_bundle()->add_responses();
  response.set_id(answer.ticket.id);
  if (writer != nullptr) {
    (*writer)->WriteWhole(*response.mutable_matmul());
  } else {
    wire::Encode(std::get<absl::Status>(answer.outcome), *response.mutable_error());
  }
  return true;
}

void WriteAlone(Answer& answer, v1::MatmulStreamResponse& message) {
  message.set_id(answer.ticket.id);
  if (auto* writer = std::get_if<std::unique_ptr<ReplyWriter>>(&answer.outcome)) {
    const absl::StatusOr<bool> more = (*writer)->WriteChunk(*message.mutable_matmul());
    message.set_more(more.value_or(false));
    if (!more.ok()) answer.outcome = more.status();
  }
  if (auto* put = std::get_if<v1::PutTensorResponse>(&answer.outcome))
    *message.mutable_put() = std::move(*put);
  if (const auto* error = std::get_if<absl::Status>(&answer.outcome))
    wire::Encode(*error, *message.mutable_error());
}

}  // namespace

std::vector<Answer> StreamOutbox::Write(v1::MatmulStreamResponse& message) {
  size_t bundled = 0;
  int64_t room = wire::kChunkBytes;
  while (bundled < waiting_.size() && AddToBundle(waiting_[bundled], room, message)) ++bundled;
  if (bundled > 0) return Take(bundled);
  WriteAlone(waiting_.front(), message);
  return Take(message.more() ? 0 : 1);
}

std::vector<Answer> StreamOutbox::Take(size_t count) {
  const auto end = waiting_.begin() + static_cast<ptrdiff_t>(count);
  std::vector<Answer> taken(std::make_move_iterator(waiting_.begin()), std::make_move_iterator(end));
  waiting_.erase(waiting_.begin(), end);
  return taken;
}

}  // namespace gemmd
