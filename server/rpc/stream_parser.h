// Turns a stream's messages, which may be chunks or bundles, into jobs and stored tensors.
#pragma once

#include <memory>
#include <string_view>
#include <variant>

#include "server/rpc/job_parser.h"
#include "server/rpc/put_parser.h"
#include "server/rpc/stream_outbox.h"

namespace gemmd {

// Used by one thread at a time.
class StreamParser {
 public:
  // Each request is opened once, and then either run or answered.
  class Listener {
   public:
    virtual ~Listener() = default;
    // An error refuses the request.
    virtual absl::Status Open(uint64_t id, Role needed) = 0;
    // Asked for each further chunk.
    virtual absl::Status Permit(Role needed) = 0;
    // After an error, the request is still to be answered.
    virtual absl::Status Run(Ticket ticket, std::unique_ptr<Job> job, bool wants_values) = 0;
    virtual void Send(Answer answer) = 0;
    virtual void Withdraw(uint64_t id) = 0;
  };

  StreamParser(const Backend& backend, Listener& listener) : backend_(backend), listener_(listener) {}

  void Receive(const v1::MatmulStreamRequest& message);
  void EndInput() { Interrupt("the stream ended"); }

  // Whether the last message said that more of its request follows.
  bool mid_request() const { return !std::holds_alternative<std::monostate>(incoming_); }

 private:
  struct Refused {};  // The request has had its error, and its remaining chunks are passed over.

  void ReceiveChunk(const v1::MatmulStreamRequest& message);
  void ReceiveBundle(uint64_t id, const v1::RequestBundle& bundle);
  void Interrupt(std::string_view event);

  absl::Status Begin(const v1::MatmulStreamRequest& message);
  absl::Status BeginProduct(const v1::MatmulRequest& request, bool more);
  absl::Status Continue(const v1::MatmulStreamRequest& message);
  absl::Status End();
  void Refuse(const absl::Status& status);

  const Backend& backend_;
  Listener& listener_;
  std::variant<std::monostate, JobParser, PutParser, Refused> incoming_;
  Ticket ticket_;
  Role role_ = Role::kCompute;
  bool wants_values_ = false;
};

}  // namespace gemmd
