// A product, whole or cut by rows.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "client/cpp/row_cuts.h"
#include "client/cpp/send_product.h"
#include "tensor/portability.h"

namespace gemmd {
namespace {

// A larger inline B is stored for the length of the call, instead of going with every piece.
constexpr int64_t kLargestRepeatedBytes = 128 * kKiB;
// One piece can be going out while another's result comes back.
constexpr int kPiecesOnAChannel = 2;

absl::Status CheckFitsInMemory(const TensorSpec& result) {
  const int64_t memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (result.TotalBytes() <= memory_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the result, ", result.ToString(), ", would take ",
                                                   HumanBytes(result.TotalBytes()), ", and this machine has ",
                                                   HumanBytes(memory_bytes)));
}

// Holds an operand that every piece needs: in memory if it is small, and on the server if not.
class SharedOperand {
 public:
  explicit SharedOperand(const Client& client) : client_(client) {}
  SharedOperand(const SharedOperand&) = delete;
  SharedOperand& operator=(const SharedOperand&) = delete;
  ~SharedOperand() {
    if (!stored_.name.empty()) client_.Delete(stored_).IgnoreError();  // It also has an idle lifetime.
  }

  absl::Status Replace(Argument& argument) {
    if (argument.source() == nullptr) return absl::OkStatus();
    if (argument.spec().TotalBytes() > kLargestRepeatedBytes) {
      ABSL_ASSIGN_OR_RETURN(stored_, client_.Put(*argument.source()));
      argument = stored_;
    } else {
      ABSL_ASSIGN_OR_RETURN(copy_, Tensor::ReadAll(*argument.source()));
      argument = copy_;
    }
    return absl::OkStatus();
  }

 private:
  const Client& client_;
  StoredTensor stored_;
  Tensor copy_;
};

class Pieces {
 public:
  Pieces(const Operands<Argument>& arguments, const MatmulCall& call, const Product& product, int64_t rows)
      : arguments_(arguments),
        call_(call),
        product_(product),
        rows_(rows),
        results_(CeilDiv(product.m, rows)) {}

  absl::StatusOr<MatmulResult> Send(Connection& connection, absl::Time deadline) {
    {
      std::atomic<size_t> next = 0;
      std::vector<std::jthread> senders(
          std::min(results_.size(), size_t{kPiecesOnAChannel} * connection.channels()));
      for (size_t i = 0; i < senders.size(); ++i) {
        senders[i] = std::jthread(
            [&, route = Route{connection, static_cast<int>(i) % connection.channels(), deadline}] {
              for (size_t piece = next++; piece < results_.size() && SendPiece(route, piece).ok();)
                piece = next++;
            });
      }
    }
    // A sender stops at its first failure. The server's queue may have been full, or a balancer may have
    // given its channel to a replica that lacks B. So only a failure alone, on the first channel, counts.
    for (size_t piece = 0; piece < results_.size(); ++piece) {
      if (!results_[piece]) ABSL_RETURN_IF_ERROR(SendPiece({connection, 0, deadline}, piece));
    }
    return Join();
  }

 private:
  absl::Status SendPiece(const Route& route, size_t piece) {
    const int64_t first = static_cast<int64_t>(piece) * rows_;
    const int64_t rows = std::min(rows_, product_.m - first);
    Operands<Argument> arguments = arguments_;
    const RowRange a(*arguments.a.source(), reading_, first, rows);
    std::optional<RowRange> c;
    arguments.a = a;
    if (arguments.c) arguments.c = c.emplace(*arguments.c->source(), reading_, first, rows);
    ABSL_ASSIGN_OR_RETURN(results_[piece], SendProduct(route, arguments, call_,
                                                       ByteCount(product_.result.dtype, rows * product_.n)));
    return absl::OkStatus();
  }

  absl::StatusOr<MatmulResult> Join() {
    MatmulResult whole = *results_.front();
    whole.timing = {};
    absl::Cord bytes;
    for (const std::optional<MatmulResult>& piece : results_) {
      bytes.Append(piece->tensor.part(Part::kValues));
      for (const auto& [name, stage] : kTimingStages) whole.timing.*stage += piece->timing.*stage;
    }
    ABSL_ASSIGN_OR_RETURN(whole.tensor, Tensor::Create(product_.result, {std::move(bytes)}));
    return whole;
  }

  const Operands<Argument>& arguments_;
  const MatmulCall& call_;
  const Product& product_;
  const int64_t rows_;
  absl::Mutex reading_;
  std::vector<std::optional<MatmulResult>> results_;
};

}  // namespace

absl::StatusOr<MatmulResult> Client::Matmul(Argument a, Argument b, const MatmulCall& call) const {
  const absl::Time deadline = connection_->Deadline();
  Operands<Argument> arguments{a, b, call.c, call.bias};
  ABSL_RETURN_IF_ERROR(
      arguments.TryEach([](const Argument& argument, int /*index*/) { return argument.spec().Validate(); }));
  ABSL_ASSIGN_OR_RETURN(
      const Product product,
      InferProduct(arguments.Map([](const Argument& argument) { return argument.spec(); }), call.options));
  const int64_t rows = RowsInAPiece(arguments, product, connection_->on_gpu());
  if (rows == product.m)
    return SendProduct({*connection_, 0, deadline}, arguments, call, product.result.TotalBytes());

  ABSL_RETURN_IF_ERROR(CheckFitsInMemory(product.result));
  SharedOperand shared_b(*this);
  SharedOperand shared_bias(*this);
  ABSL_RETURN_IF_ERROR(WithContext("b", shared_b.Replace(arguments.b)));
  if (arguments.bias) ABSL_RETURN_IF_ERROR(WithContext("bias", shared_bias.Replace(*arguments.bias)));
  return Pieces(arguments, call, product, rows).Send(*connection_, deadline);
}

absl::StatusOr<MatmulResult> Client::Linear(Argument x, Argument weight, MatmulCall call) const {
  call.options.transpose_b = true;
  if (!call.bias && weight.stored() != nullptr && weight.stored()->bias != nullptr)
    call.bias = *weight.stored()->bias;
  return Matmul(x, weight, call);
}

}  // namespace gemmd
