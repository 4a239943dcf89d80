#include "server/engine/engine.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

// What a call costs beyond its tensors. It also bounds the number of jobs with nothing in them.
constexpr int64_t kJobOverheadBytes = 16 * kKiB;

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> Engine::Create(Resources& resources, Options options) {
  std::unique_ptr<Engine> engine(new Engine(resources, std::move(options)));
  for (int i = 0; i < engine->options_.streams; ++i) {
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, resources.device->CreateStream());
    engine->workers_.emplace_back([self = engine.get(), stream = std::move(stream)] { self->Work(*stream); });
  }
  return engine;
}

Engine::~Engine() {
  const absl::MutexLock lock(mutex_);
  stopping_ = true;
}

absl::Status Engine::Submit(std::unique_ptr<Job> job) {
  ABSL_RETURN_IF_ERROR(Admit(*job));
  const absl::MutexLock lock(mutex_);
  batcher_.Add(std::move(job));
  return absl::OkStatus();
}

absl::Status Engine::Admit(Job& job) {
  const TensorSpec& result = job.product.result;
  int64_t bytes = kJobOverheadBytes + (job.result_on_device ? 0 : result.TotalBytes());
  job.operands.ForEach([&](const Operand& operand) {
    if (const auto* host = std::get_if<Tensor>(&operand)) bytes += host->spec().TotalBytes();
  });
  ABSL_ASSIGN_OR_RETURN(job.reservation, resources_.queue.Reserve(bytes));
  if (job.result_on_device) {
    absl::StatusOr<Reservation> reservation = resources_.store.Reserve(DeviceTensor::BytesFor(result));
    ABSL_RETURN_IF_ERROR(WithContext("the result", reservation.status()));
    ABSL_ASSIGN_OR_RETURN(DeviceTensor tensor, DeviceTensor::Allocate(*resources_.device, result));
    job.device_result = std::make_shared<const ResidentTensor>(*std::move(reservation), std::move(tensor));
  }
  job.admitted = options_.clock->TimeNow();
  return absl::OkStatus();
}

void Engine::Work(Stream& stream) {
  while (true) {
    Batcher::Turn turn;
    {
      const absl::MutexLock lock(mutex_, absl::Condition(this, &Engine::ShouldWake));
      if (!batcher_.has_work()) return;
      turn = batcher_.Next();
    }
    const absl::Status status = turn.batch->RunSlice(resources_, stream, options_.clock->TimeNow());
    if (absl::IsUnavailable(status)) options_.on_device_lost(status);
    const std::unique_ptr<Batch> ended =
        !status.ok() || turn.batch->finished() ? std::move(turn.batch) : nullptr;
    // The turn ends first, so that another stream starts the queue's next batch while this one is answered.
    {
      const absl::MutexLock lock(mutex_);
      batcher_.EndTurn(std::move(turn));
    }
    if (ended == nullptr || ended->jobs().empty()) continue;
    options_.on_batch(static_cast<int>(ended->jobs().size()));
    ended->Complete(status, options_.clock->TimeNow());
  }
}

}  // namespace gemmd
