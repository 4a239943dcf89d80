#include <deque>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "client/cli/load/caller.h"
#include "client/cpp/backoff.h"
#include "tensor/portability.h"

namespace gemmd::load {
namespace {

constexpr size_t kMostInBundle = 256;
// Larger messages save nothing, and their first request waits for their last.
constexpr int64_t kBundleBytes = kMiB;

// gRPC allows one write and one read at a time. A read is always open, and requests queue behind the write.
// When the stream ends, its open requests fail, and the next request opens another.
class StreamCaller final : public Caller {
 public:
  explicit StreamCaller(const Context& context) : context_(context), protocol_(*context.target.protocol) {
    Start();
  }

  void Send(const Ticket& ticket) override {
    open_[++last_id_].ticket = ticket;
    unwritten_.push_back({last_id_, ticket.probe});
  }

  void Flush() override {
    if (idle() && !unwritten_.empty()) Start();
    if (writing_ || !writable_) return;
    if (!unwritten_.empty()) {
      writing_ = true;
      stream_->Write(NextMessage(), &on_write_);
    } else if (closed_) {
      writing_ = true;
      writable_ = false;
      stream_->WritesDone(&on_write_);
    }
  }

  void Close() override {
    closed_ = true;
    Flush();
  }

  void Cancel() override { call_->TryCancel(); }
  bool idle() const override { return finished_ && !writing_; }

 private:
  struct Open {
    Ticket ticket;
    std::optional<Reply> so_far;  // Of a reply in chunks.
  };

  void Start() {
    stream_.reset();  // It refers to the old call.
    stream_ =
        context_.stub->PrepareCall(&call_.emplace(), protocol_.Method(/*stream=*/true), &context_.queue);
    writing_ = true;  // Starting the call counts as a write.
    writable_ = true;
    finished_ = false;
    nonsense_ = absl::OkStatus();
    stream_->StartCall(&on_start_);
  }

  grpc::ByteBuffer NextMessage() {
    const bool bundle = context_.load.transport == Transport::kBundles;
    message_requests_.clear();
    for (int64_t bytes = 0; !unwritten_.empty() && message_requests_.size() < (bundle ? kMostInBundle : 1);
         unwritten_.pop_front()) {
      bytes +=
          std::ssize(context_.target.workload.probes[unwritten_.front().probe].input.part(Part::kValues));
      if (bytes > kBundleBytes && !message_requests_.empty()) break;
      message_requests_.push_back(unwritten_.front());
    }
    return protocol_.EncodeMessage(message_requests_, bundle);
  }

  void OnWrite(bool ok) {
    writing_ = false;
    if (!ok) writable_ = false;  // The read fails too, and Finish says why.
    Flush();
  }

  void OnRead(bool ok) {
    if (!ok) {
      writable_ = false;
      return stream_->Finish(&status_, &on_finish_);
    }
    if (nonsense_.ok()) nonsense_ = Deliver();
    if (!nonsense_.ok()) Cancel();
    stream_->Read(&response_, &on_read_);
  }

  absl::Status Deliver() {
    replies_.clear();
    ABSL_RETURN_IF_ERROR(protocol_.DecodeMessage(response_, replies_));
    for (Reply& reply : replies_) {
      const auto found = open_.find(reply.id);
      if (found == open_.end())
        return absl::InternalError(absl::StrCat("the server answered id ", reply.id, ", which is not open"));
      auto& [ticket, so_far] = found->second;
      const bool more = reply.more;
      if (so_far && reply.status.ok()) {
        so_far->result.Append(std::move(reply.result));
      } else {
        so_far = std::move(reply);
      }
      if (more) continue;
      context_.listener.OnReply(*this, ticket, *so_far);
      open_.erase(found);
    }
    return absl::OkStatus();
  }

  void OnFinish() {
    finished_ = true;
    absl::Status status = nonsense_;
    status.Update(FromCall(status_));
    status.Update(absl::UnavailableError("the server ended the stream"));
    if (!absl::IsUnavailable(status)) context_.listener.OnBroken(*this, status);
    unwritten_.clear();
    for (const auto& [id, open] : std::exchange(open_, {}))
      context_.listener.OnReply(*this, open.ticket, {.status = status});
  }

  const Context context_;
  const Protocol& protocol_;
  std::optional<grpc::ClientContext> call_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;

  uint64_t last_id_ = 0;
  absl::flat_hash_map<uint64_t, Open> open_;
  std::deque<Request> unwritten_;
  std::vector<Request> message_requests_;
  grpc::ByteBuffer response_;
  std::vector<Reply> replies_;

  bool writing_ = false;
  bool writable_ = false;
  bool closed_ = false;
  bool finished_ = false;
  absl::Status nonsense_;  // Why a message from the server could not be used.
  grpc::Status status_;

  Event on_start_ = [this](bool ok) {
    stream_->Read(&response_, &on_read_);
    OnWrite(ok);
  };
  Event on_write_ = [this](bool ok) { OnWrite(ok); };
  Event on_read_ = [this](bool ok) { OnRead(ok); };
  Event on_finish_ = [this](bool) { OnFinish(); };
};

}  // namespace

std::unique_ptr<Caller> NewStreamCaller(const Caller::Context& context) {
  return std::make_unique<StreamCaller>(context);
}

}  // namespace gemmd::load
