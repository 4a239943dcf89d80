// One call to MatmulStream.
#pragma once

#include <grpcpp/support/async_stream.h>

#include <optional>

#include "absl/container/node_hash_map.h"
#include "server/rpc/event_loop.h"
#include "server/rpc/service.h"
#include "server/rpc/stream_parser.h"

namespace gemmd {

// gRPC allows one read and one write at a time. Answers come from any thread.
class StreamCall final : public AsyncCall, private StreamParser::Listener {
 public:
  StreamCall(MatmulService& service, const Backend& backend) : service_(service), backend_(backend) {}

 private:
  // The unanswered requests with one id. Callers need not give each its own.
  struct OpenRequests {
    int count = 0;
    std::atomic<bool> cancelled = false;
  };

  // What to ask of gRPC, once the lock is released: a write makes a system call. Each has its tag, or null.
  struct Operations {
    void* write = nullptr;
    void* read = nullptr;
    void* finish = nullptr;
    v1::MatmulStreamResponse message;
    grpc::WriteOptions options;
    grpc::Status status;
  };

  void Request(grpc::ServerCompletionQueue* queue, void* tag) override;
  void OnStart() override;
  void OnCancel() override;
  void OnRead(bool ok);
  void Offload(absl::AnyInvocable<void()> step);
  void Parse(const std::optional<absl::Status>& end);
  void OnWritten(bool ok, const std::vector<Answer>& answers);

  absl::Status Open(uint64_t id, Role needed) override;
  absl::Status Permit(Role needed) override { return call_->Permit(needed); }
  absl::Status Run(Ticket ticket, std::unique_ptr<Job> job, bool wants_values) override;
  void Send(Answer answer) override;
  void Withdraw(uint64_t id) override;

  // Calls `update` under the lock, and then starts whatever has become possible.
  void Advance(absl::FunctionRef<void()> update) ABSL_LOCKS_EXCLUDED(mutex_);
  Operations Decide() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status WantsMore() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Close(const std::vector<Answer>& answers) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  MatmulService& service_;
  const Backend& backend_;
  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context()};

  // Only reading touches these.
  grpc::ByteBuffer received_;
  v1::MatmulStreamRequest request_;
  StreamParser parser_{backend_, *this};

  absl::Mutex mutex_;
  StreamOutbox outbox_ ABSL_GUARDED_BY(mutex_);
  absl::node_hash_map<uint64_t, OpenRequests> by_id_ ABSL_GUARDED_BY(mutex_);
  int open_ ABSL_GUARDED_BY(mutex_) = 0;  // Requests begun and not yet wholly answered.
  std::optional<absl::Status> input_end_ ABSL_GUARDED_BY(mutex_);  // Why nothing more can be read.
  bool reading_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool mid_request_ ABSL_GUARDED_BY(mutex_) = false;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
  bool started_ ABSL_GUARDED_BY(mutex_) = false;
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;

  std::optional<CallGate::Call> call_;  // Last, because it may call Advance() for as long as it exists.
};

}  // namespace gemmd
