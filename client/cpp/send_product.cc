#include "client/cpp/send_product.h"

#include <algorithm>
#include <array>
#include <future>
#include <utility>

#include "proto/chunks.h"
#include "proto/status.h"
#include "proto/wire.h"

namespace gemmd {
namespace {

// Past this, chunks spare both ends from holding a whole message in their buffers.
constexpr int64_t kLargestUnaryBytes = 8 * kMiB;

using ProductStream = grpc::ClientReaderWriter<v1::MatmulStreamRequest, v1::MatmulStreamResponse>;

v1::Operand& OperandField(v1::MatmulRequest& request, int index) {
  constexpr std::array kFields = {&v1::MatmulRequest::mutable_a, &v1::MatmulRequest::mutable_b,
                                  &v1::MatmulRequest::mutable_c, &v1::MatmulRequest::mutable_bias};
  return *(request.*kFields[index])();
}

MatmulResult Summary(const v1::MatmulResponse& response) {
  return {.timing = wire::Decode(response.timing()),
          .kernel = response.kernel(),
          .device = response.device(),
          .batch_size = response.batch_size()};
}

// Each message carries the next chunk of every inline operand that has one left.
absl::Status SendChunks(ProductStream& stream, v1::MatmulRequest first, const Operands<Argument>& arguments) {
  auto chunkers = arguments.Map([](const Argument& argument) {
    return argument.source() != nullptr ? std::make_unique<wire::Chunker>(*argument.source()) : nullptr;
  });
  v1::MatmulStreamRequest message;
  *message.mutable_matmul() = std::move(first);
  for (bool more = true; more; message.Clear()) {
    ABSL_RETURN_IF_ERROR(chunkers.TryEach([&](const std::unique_ptr<wire::Chunker>& chunker,
                                              int index) -> absl::Status {
      if (chunker == nullptr || chunker->done()) return absl::OkStatus();
      ABSL_RETURN_IF_ERROR(chunker->Next(*OperandField(*message.mutable_matmul(), index).mutable_tensor()));
      if (!chunker->done()) message.set_more(true);
      return absl::OkStatus();
    }));
    more = stream.Write(message) && message.more();  // If the server stopped the call, Finish says why.
  }
  stream.WritesDone();
  return absl::OkStatus();
}

// Leaves `result` empty if the stream ends early.
absl::Status ReceiveChunks(ProductStream& stream, std::optional<MatmulResult>& result) {
  std::optional<MatmulResult> summary;
  wire::Assembler assembler;
  for (v1::MatmulStreamResponse message; stream.Read(&message);) {
    if (message.has_error()) return wire::Decode(message.error());
    if (!summary) summary = Summary(message.matmul());
    ABSL_RETURN_IF_ERROR(assembler.Add(message.matmul().result()));
    if (message.more()) continue;
    ABSL_ASSIGN_OR_RETURN(summary->tensor, assembler.Finish());
    result = summary;
  }
  return absl::OkStatus();
}

absl::StatusOr<MatmulResult> SendOnStream(const Route& route, v1::MatmulRequest request,
                                          const Operands<Argument>& arguments) {
  const auto context = Connection::NewContext(route.deadline);
  const auto stream = route.connection.stub(route.channel).MatmulStream(context.get());
  std::optional<MatmulResult> result;
  // A refusal of the first chunk ends the sending of the rest.
  const auto cancel_on_error = [&](absl::Status status) {
    if (!status.ok()) context->TryCancel();
    return status;
  };
  auto received =
      std::async(std::launch::async, [&] { return cancel_on_error(ReceiveChunks(*stream, result)); });
  absl::Status status = cancel_on_error(SendChunks(*stream, std::move(request), arguments));
  status.Update(received.get());
  status.Update(route.connection.StatusOf(stream->Finish(), *context));
  if (result) return *std::move(result);
  return status.ok() ? absl::InternalError("the stream ended without a result") : status;
}

absl::StatusOr<MatmulResult> SendInMessage(const Route& route, v1::MatmulRequest request,
                                           Operands<Argument>& arguments) {
  ABSL_RETURN_IF_ERROR(arguments.TryEach([&](const Argument& argument, int index) -> absl::Status {
    if (argument.source() == nullptr) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const Tensor whole, Tensor::ReadAll(*argument.source()));
    wire::Encode(whole, *OperandField(request, index).mutable_tensor());
    return absl::OkStatus();
  }));
  ABSL_ASSIGN_OR_RETURN(
      const v1::MatmulResponse response,
      route.connection.Call(&Connection::Stub::Matmul, request, route.deadline, route.channel));
  MatmulResult result = Summary(response);
  ABSL_ASSIGN_OR_RETURN(result.tensor, wire::Decode(response.result()));
  return result;
}

}  // namespace

absl::StatusOr<MatmulResult> SendProduct(const Route& route, Operands<Argument> arguments,
                                         const MatmulCall& call, int64_t result_bytes) {
  v1::MatmulRequest request;
  wire::EncodeOptions(call.options, request);
  request.set_kernel(call.kernel);
  request.set_priority(call.priority);
  int64_t inline_bytes = 0;
  ABSL_RETURN_IF_ERROR(arguments.TryEach([&](const Argument& argument, int index) {
    if (argument.stored() != nullptr)
      Refer(*argument.stored(), *OperandField(request, index).mutable_stored());
    if (argument.source() != nullptr) inline_bytes += argument.spec().TotalBytes();
    return absl::OkStatus();
  }));
  const int64_t largest = std::min(kLargestUnaryBytes, route.connection.limits().queue_bytes() / 4);
  if (std::max(inline_bytes, result_bytes) > largest)
    return SendOnStream(route, std::move(request), arguments);
  return SendInMessage(route, std::move(request), arguments);
}

}  // namespace gemmd
