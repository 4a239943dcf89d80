#include "bench/service/churn.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "client/cpp/channel.h"
#include "proto/status.h"
#include "proto/wire.h"
#include "tensor/random.h"

namespace gemmd::bench {
namespace {

constexpr int kThreads = 4;
constexpr int kHurriedCalls = 8;
constexpr int kStreamedRequests = 16;

absl::Status Unless(absl::StatusCode expected, const grpc::Status& status) {
  const absl::Status outcome = wire::FromGrpc(status);
  return outcome.code() == expected ? absl::OkStatus() : outcome;
}

}  // namespace

Churn::Churn(const std::string& address, int64_t width)
    : stub_(v1::MatmulService::NewStub(OpenChannel(address))),
      weight_(RandomTensor({DType::kBFloat16, {64, width}}, 1)),
      row_(RandomTensor({DType::kBFloat16, {1, width}}, 2)),
      threads_(kThreads) {
  for (int index = 0; index < kThreads; ++index) {
    threads_[index] = std::jthread([this, index](const std::stop_token& stop) {
      std::mt19937 random(index);
      absl::Status status;
      while (status.ok() && !stop.stop_requested()) status = Round(absl::StrCat("churn/", rounds_++), random);
      const absl::MutexLock lock(mutex_);
      failure_.Update(status);
    });
  }
}

absl::StatusOr<std::string> Churn::Stop() {
  threads_.clear();
  const absl::MutexLock lock(mutex_);
  ABSL_RETURN_IF_ERROR(failure_);
  const int64_t rounds = rounds_;
  return absl::StrFormat(
      "%d each of uploads, abandoned uploads and deletes, %d cancellations, and %d short deadlines (%d "
      "missed)",
      rounds, rounds * kStreamedRequests, rounds * kHurriedCalls, late_.load());
}

absl::Status Churn::Round(const std::string& name, std::mt19937& random) {
  v1::PutTensorRequest put;
  put.set_name(name);
  put.set_store_as(random() % 2 == 0 ? v1::DATA_TYPE_INT4 : v1::DATA_TYPE_UNSPECIFIED);
  wire::Encode(weight_, *put.mutable_tensor());
  ABSL_RETURN_IF_ERROR(Upload(put, /*abandon=*/false));
  put.set_name(name + "/abandoned");
  put.mutable_tensor()->set_shape(0, 2 * weight_.spec().rows());
  ABSL_RETURN_IF_ERROR(Upload(put, /*abandon=*/true));

  v1::MatmulRequest request;
  wire::Encode(row_, *request.mutable_a()->mutable_tensor());
  request.mutable_b()->mutable_stored()->set_name(name);
  request.set_transpose_b(true);
  for (int i = 0; i < kHurriedCalls; ++i)
    ABSL_RETURN_IF_ERROR(CallInAHurry(request, absl::Microseconds(random() % 2000)));
  return StreamAndCancel(request, name, /*drop=*/random() % 2 == 0);
}

absl::Status Churn::Upload(const v1::PutTensorRequest& put, bool abandon) {
  grpc::ClientContext context;
  v1::PutTensorResponse response;
  const auto writer = stub_->PutTensor(&context, &response);
  writer->Write(put);
  abandon ? context.TryCancel() : void(writer->WritesDone());
  return Unless(abandon ? absl::StatusCode::kCancelled : absl::StatusCode::kOk, writer->Finish());
}

absl::Status Churn::CallInAHurry(const v1::MatmulRequest& request, absl::Duration timeout) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  v1::MatmulResponse response;
  const grpc::Status status = stub_->Matmul(&context, request, &response);
  if (!status.ok()) ++late_;
  // The server resets a call whose deadline has passed, and that can arrive before the client's own timer
  // fires.
  if (status.error_code() == grpc::StatusCode::CANCELLED) return absl::OkStatus();
  return Unless(absl::StatusCode::kDeadlineExceeded, status);
}

// The weight is deleted while the requests are on their way.
absl::Status Churn::StreamAndCancel(const v1::MatmulRequest& request, const std::string& name, bool drop) {
  grpc::ClientContext context;
  const auto stream = stub_->MatmulStream(&context);
  for (int id = 0; id < kStreamedRequests; ++id) {
    v1::MatmulStreamRequest message;
    message.set_id(id);
    *message.mutable_matmul() = request;
    stream->Write(message);
    message.mutable_cancel();
    if (!drop) stream->Write(message);
  }
  drop ? context.TryCancel() : void(stream->WritesDone());

  grpc::ClientContext deleting;
  v1::DeleteTensorRequest deletion;
  v1::DeleteTensorResponse deleted;
  deletion.mutable_tensor()->set_name(name);
  ABSL_RETURN_IF_ERROR(wire::FromGrpc(stub_->DeleteTensor(&deleting, deletion, &deleted)));
  int answers = 0;
  for (v1::MatmulStreamResponse response; stream->Read(&response);) ++answers;
  if (!drop && answers != kStreamedRequests)
    return absl::DataLossError("a withdrawn request was not answered");
  return Unless(drop ? absl::StatusCode::kCancelled : absl::StatusCode::kOk, stream->Finish());
}

}  // namespace gemmd::bench
