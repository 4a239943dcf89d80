#include "server/rpc/job_parser.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/execution.h"
#include "proto/chunks.h"
#include "proto/wire.h"

namespace gemmd {
namespace {

bool IsShort(const v1::Tensor& message, const TensorSpec& spec) {
  return message.values().empty() && std::ranges::any_of(kAllParts, [&](Part part) {
           return std::cmp_less(wire::GetPart(message, part).size(), spec.Bytes(part));
         });
}

}  // namespace

absl::StatusOr<JobParser::Input> JobParser::ParseOperand(const v1::Operand& operand, bool more,
                                                         TensorStore& store) {
  if (operand.has_stored()) {
    ABSL_ASSIGN_OR_RETURN(const TensorHandle handle,
                          store.Get(operand.stored().name(), operand.stored().digest()));
    return Input{handle->tensor.spec(), handle};
  }
  if (!operand.has_tensor()) return Invalid("it needs either tensor or stored");
  Input input;
  ABSL_ASSIGN_OR_RETURN(input.spec, wire::DecodeHeader(operand.tensor()));
  if (!more || !IsShort(operand.tensor(), input.spec)) {
    ABSL_ASSIGN_OR_RETURN(Tensor whole, wire::Decode(operand.tensor()));
    if (input.spec.dtype != DType::kInt4) input.operand = std::move(whole);
  }
  if (!input.operand) input.first_chunk = &operand.tensor();
  return input;
}

absl::StatusOr<JobParser> JobParser::Begin(const Backend& backend, const v1::MatmulRequest& request,
                                           bool more) {
  ABSL_ASSIGN_OR_RETURN(const MatmulOptions options, wire::DecodeOptions(request));
  ABSL_ASSIGN_OR_RETURN(Operands<Input> inputs,
                        wire::OperandsOf(request).TryMap([&](const v1::Operand* operand) {
                          return ParseOperand(*operand, more, backend.store);
                        }));
  const Operands<TensorSpec> specs = inputs.Map([](const Input& input) { return input.spec; });
  if (!(request.timeout_seconds() >= 0)) return Invalid("timeout_seconds is ", request.timeout_seconds());
  auto job = std::make_unique<Job>();
  if (request.timeout_seconds() > 0) job->deadline = absl::Now() + absl::Seconds(request.timeout_seconds());
  job->priority = request.priority();
  ABSL_ASSIGN_OR_RETURN(job->product, InferProduct(specs, options));
  ABSL_ASSIGN_OR_RETURN(job->plan,
                        backend.registry.Choose(ProblemToPlan(job->product, specs), request.kernel()));

  ABSL_RETURN_IF_ERROR(inputs.TryEach([&](Input& input, int /*index*/) -> absl::Status {
    if (input.operand) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(input.upload, Upload::BeginOperand(backend.resources, input.spec));
    return wire::Deliver(*std::exchange(input.first_chunk, nullptr), *input.upload);
  }));
  return JobParser(std::move(inputs), std::move(job));
}

absl::Status JobParser::Continue(const v1::MatmulRequest& chunk) {
  const std::array operands = {&chunk.a(), &chunk.b(), &chunk.c(), &chunk.bias()};
  if ((chunk.has_c() && !inputs_.c) || (chunk.has_bias() && !inputs_.bias)) {
    return Invalid("a chunk has an operand that the request's first message lacked");
  }
  return inputs_.TryEach([&](Input& input, int index) {
    const v1::Tensor& piece = operands[index]->tensor();
    if (input.upload != nullptr) return wire::Deliver(piece, *input.upload);
    return piece.ByteSizeLong() == 0 ? absl::OkStatus()
                                     : Invalid("a chunk continues it, but it was already complete");
  });
}

absl::StatusOr<std::unique_ptr<Job>> JobParser::Finish() {
  ABSL_ASSIGN_OR_RETURN(job_->operands, inputs_.TryMap([](const Input& input) -> absl::StatusOr<Operand> {
    if (input.operand) return *input.operand;
    return input.upload->Finish();
  }));
  return std::move(job_);
}

absl::StatusOr<std::unique_ptr<Job>> ParseUnaryJob(const Backend& backend, const v1::MatmulRequest& request) {
  ABSL_ASSIGN_OR_RETURN(JobParser parser, JobParser::Begin(backend, request, /*more=*/false));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Job> job, parser.Finish());
  const TensorSpec& result = job->product.result;
  if (result.TotalBytes() <= wire::kMessageBytes) return job;
  return absl::ResourceExhaustedError(absl::StrCat(
      "the result, ", result.ToString(), ", would take ", HumanBytes(result.TotalBytes()),
      ", and one message holds ", HumanBytes(wire::kMessageBytes), "; MatmulStream sends results in chunks"));
}

}  // namespace gemmd
