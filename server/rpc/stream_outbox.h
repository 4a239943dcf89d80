// A stream's answers, from when they are ready until they have been sent.
#pragma once

#include <deque>
#include <memory>
#include <variant>
#include <vector>

#include "server/rpc/reply_writer.h"

namespace gemmd {

// Which request an answer is for, and how it came.
struct Ticket {
  uint64_t id = 0;
  bool bundled = false;
};

struct Answer {
  Ticket ticket;
  std::variant<absl::Status, v1::PutTensorResponse, std::unique_ptr<ReplyWriter>> outcome;
};

// Not thread-safe.
class StreamOutbox {
 public:
  bool empty() const { return waiting_.empty(); }

  void Add(Answer answer) { waiting_.push_back(std::move(answer)); }

  // Fills the empty `message` with the next chunk, whole answer or bundle. Needs !empty(). Returns the
  // answers that it completes. Keep them until it has been sent.
  std::vector<Answer> Write(v1::MatmulStreamResponse& message);

  // Gives up every answer, for a stream that can send no more.
  std::vector<Answer> Abandon() { return Take(waiting_.size()); }

 private:
  std::vector<Answer> Take(size_t count);

  std::deque<Answer> waiting_;
};

}  // namespace gemmd
