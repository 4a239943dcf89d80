#include "client/cpp/send_product.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "client/cpp/request_stream.h"
#include "client/cpp/upload_again.h"
#include "proto/wire.h"

namespace gemmd {
namespace {

// Past this, chunks spare both ends from holding a whole message in their buffers.
constexpr int64_t kLargestUnaryBytes = 8 * kMiB;

// The argument that `status` says is missing, if it can be uploaded again.
const StoredTensor* Missing(const absl::Status& status, const Operands<Argument>& arguments) {
  if (!absl::IsNotFound(status)) return nullptr;
  const std::array<std::pair<std::string_view, std::optional<Argument>>, 4> fields = {
      {{"a: ", arguments.a}, {"b: ", arguments.b}, {"c: ", arguments.c}, {"bias: ", arguments.bias}}};
  for (const auto& [prefix, argument] : fields) {
    const StoredTensor* stored = argument ? argument->stored() : nullptr;
    if (stored != nullptr && status.message().starts_with(prefix) && CanUploadAgain(*stored)) return stored;
  }
  return nullptr;
}

// Whether the product is to join the search for a replica that lacks one of its arguments.
bool JoinSearch(Operands<Argument>& arguments) {
  bool joined = false;
  arguments.ForEach([&](const Argument& argument) {
    const StoredTensor* stored = argument.stored();
    if (stored == nullptr || stored->origin == nullptr || !stored->origin->copies->searching()) return;
    stored->origin->copies->CountSearch();
    joined = true;
  });
  return joined;
}

absl::StatusOr<MatmulResult> SendOnStream(const Route& route, const v1::MatmulRequest& request,
                                          const Operands<Argument>& arguments) {
  RequestStream stream(route);
  for (std::set<const StoredTensor*> uploaded;;) {
    absl::StatusOr<MatmulResult> result = stream.Multiply(request, arguments);
    const StoredTensor* missing = Missing(result.status(), arguments);
    if (missing == nullptr || uploaded.contains(missing)) return result;
    ABSL_ASSIGN_OR_RETURN(const bool sent, UploadAgain(*missing, stream));
    if (sent) uploaded.insert(missing);
  }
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
  if (!JoinSearch(arguments) && std::max(inline_bytes, result_bytes) <= largest) {
    absl::StatusOr<MatmulResult> result = SendInMessage(route, request, arguments);
    const StoredTensor* missing = Missing(result.status(), arguments);
    if (missing == nullptr) return result;
    missing->origin->copies->BeginSearch();
  }
  return route.connection.Retry(route.deadline, [&] { return SendOnStream(route, request, arguments); });
}

}  // namespace gemmd
