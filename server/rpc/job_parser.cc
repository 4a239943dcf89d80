#include "server/rpc/job_parser.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "proto/chunks.h"
#include "proto/wire.h"

namespace gemmd {
namespace {

bool IsShort(const v1::Tensor& message, const TensorSpec& spec) {
  return message.values().empty() && std::ranges::any_of(kAllParts, [&](Part part) {
           return std::cmp_less(wire::GetPart(message, part).size(), spec.Bytes(part));
         });
}

std::array<const v1::Operand*, 4> OperandFields(const v1::MatmulRequest& request) {
  return {&request.a(), &request.b(), &request.c(), &request.bias()};
}

// Sets `spec`. Sets `operand` too, and returns true, unless it is to be uploaded.
absl::StatusOr<bool> ParseOperand(const v1::Operand& field, bool more, TensorStore& store, TensorSpec& spec,
                                  Operand& operand) {
  if (field.has_stored()) {
    ABSL_ASSIGN_OR_RETURN(operand, store.Get(field.stored().name(), field.stored().digest()));
  } else if (!field.has_tensor()) {
    return Invalid("it needs either tensor or stored");
  } else {
    if (more) {
      ABSL_ASSIGN_OR_RETURN(spec, wire::DecodeHeader(field.tensor()));
      if (IsShort(field.tensor(), spec)) return false;
    }
    ABSL_ASSIGN_OR_RETURN(operand, wire::Decode(field.tensor()));
  }
  spec = SpecOf(operand);
  return field.has_stored() || spec.dtype != DType::kInt4;
}

}  // namespace

absl::StatusOr<JobParser> JobParser::Begin(const Backend& backend, const v1::MatmulRequest& request,
                                           bool more) {
  ABSL_ASSIGN_OR_RETURN(const MatmulOptions options, wire::DecodeOptions(request));
  if (!(request.timeout_seconds() >= 0)) return Invalid("timeout_seconds is ", request.timeout_seconds());
  JobParser parser;
  Job& job = *parser.job_;
  if (request.timeout_seconds() > 0) job.deadline = absl::Now() + absl::Seconds(request.timeout_seconds());
  job.priority = request.priority();
  if (request.has_c()) job.operands.c.emplace();
  if (request.has_bias()) job.operands.bias.emplace();

  const std::array fields = OperandFields(request);
  Operands<TensorSpec> specs = job.operands.Map(SpecOf);
  const std::array<TensorSpec*, 4> spec_of = {&specs.a, &specs.b, specs.c ? &*specs.c : nullptr,
                                              specs.bias ? &*specs.bias : nullptr};
  std::array<bool, 4> ready{};
  ABSL_RETURN_IF_ERROR(job.operands.TryEach([&](Operand& operand, int index) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(ready[index],
                          ParseOperand(*fields[index], more, backend.store, *spec_of[index], operand));
    return absl::OkStatus();
  }));
  ABSL_ASSIGN_OR_RETURN(PlannedProduct planned, backend.planner.Plan(specs, options, request.kernel()));
  job.product = std::move(planned.product);
  job.plan = planned.plan;

  ABSL_RETURN_IF_ERROR(specs.TryEach([&](const TensorSpec& spec, int index) -> absl::Status {
    if (ready[index]) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(parser.uploads_[index], Upload::BeginOperand(backend.resources, spec));
    return wire::Deliver(fields[index]->tensor(), *parser.uploads_[index]);
  }));
  return parser;
}

absl::Status JobParser::Continue(const v1::MatmulRequest& chunk) {
  if ((chunk.has_c() && !job_->operands.c) || (chunk.has_bias() && !job_->operands.bias)) {
    return Invalid("a chunk has an operand that the request's first message lacked");
  }
  return job_->operands.TryEach([&](const Operand& /*operand*/, int index) {
    const v1::Tensor& piece = OperandFields(chunk)[index]->tensor();
    if (uploads_[index] != nullptr) return wire::Deliver(piece, *uploads_[index]);
    return piece.ByteSizeLong() == 0 ? absl::OkStatus()
                                     : Invalid("a chunk continues it, but it was already complete");
  });
}

absl::StatusOr<std::unique_ptr<Job>> JobParser::Finish() {
  ABSL_RETURN_IF_ERROR(job_->operands.TryEach([&](Operand& operand, int index) -> absl::Status {
    if (uploads_[index] == nullptr) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(operand, uploads_[index]->Finish());
    return absl::OkStatus();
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
