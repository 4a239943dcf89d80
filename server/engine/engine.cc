#include "server/engine/engine.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "tensor/retry_hint.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

// What a call costs beyond its tensors. It also bounds the number of jobs with nothing in them.
constexpr int64_t kJobOverheadBytes = 16 * kKiB;

// The operands and result that pass through host memory.
int64_t InlineBytes(Job& job) {
  int64_t bytes = job.result_on_device ? 0 : job.product.result.TotalBytes();
  job.operands.ForEach([&](const Operand& operand) {
    if (const auto* host = std::get_if<Tensor>(&operand)) bytes += host->spec().TotalBytes();
  });
  return bytes;
}

// Whether copying, reading B and the arithmetic each take a GPU less than about 0.1 ms.
bool IsShort(Job& job, const DeviceInfo& device) {
  const Product& product = job.product;
  return !job.result_on_device && InlineBytes(job) <= kMiB &&
         SpecOf(job.operands.b).TotalBytes() <= 256 * kMiB &&
         product.result.elements() <= SliceFlops(device) / 8 / std::max<int64_t>(product.k, 1);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> Engine::Create(Resources& resources, EngineOptions options) {
  std::unique_ptr<Engine> engine(new Engine(resources, std::move(options)));
  ABSL_ASSIGN_OR_RETURN(engine->express_, engine->MakeLane(/*express=*/true));
  ABSL_ASSIGN_OR_RETURN(engine->bulk_, engine->MakeLane(/*express=*/false));
  return engine;
}

absl::StatusOr<std::unique_ptr<Lane>> Engine::MakeLane(bool express) {
  std::vector<Track> tracks(options_.streams);
  for (Track& track : tracks) {
    ABSL_ASSIGN_OR_RETURN(track, Track::Create(*resources_.device, express));
  }
  return std::make_unique<Lane>(resources_, options_, std::move(tracks));
}

absl::Status Engine::Submit(std::unique_ptr<Job> job) {
  const absl::Status status = Enqueue(std::move(job));
  Wake();
  return status;
}

absl::Status Engine::Enqueue(std::unique_ptr<Job> job) {
  ABSL_RETURN_IF_ERROR(Admit(*job));
  if (IsShort(*job, resources_.device->info())) {
    express_->Add(std::move(job));
  } else {
    bulk_->Add(std::move(job));
    bulk_->Wake();
  }
  return absl::OkStatus();
}

absl::Status Engine::Admit(Job& job) {
  ABSL_ASSIGN_OR_RETURN(job.reservation, ReserveQueue(kJobOverheadBytes + InlineBytes(job), job.priority));
  if (job.result_on_device) {
    const int64_t bytes = DeviceTensor::BytesFor(job.product.result);
    absl::StatusOr<Reservation> reservation = resources_.store.Reserve(bytes);
    ABSL_RETURN_IF_ERROR(WithContext("the result", reservation.status()));
    ABSL_ASSIGN_OR_RETURN(Buffer memory, resources_.AllocateForRequest(bytes));
    job.device_result = std::make_shared<const ResidentTensor>(
        *std::move(reservation), DeviceTensor(job.product.result, std::move(memory)));
  }
  job.admitted = options_.clock->TimeNow();
  return absl::OkStatus();
}

absl::StatusOr<Reservation> Engine::ReserveQueue(int64_t bytes, int priority) {
  while (true) {
    absl::StatusOr<Reservation> reservation = resources_.queue.Reserve(bytes);
    if (reservation.ok() || RetryHintMs(reservation.status()) == 0) return reservation;
    std::unique_ptr<Job> shed = bulk_->Shed(priority);
    if (shed == nullptr) shed = express_->Shed(priority);
    if (shed == nullptr) return reservation;
    shed->done(
        WithRetryHint(absl::ResourceExhaustedError(
                          "the queue was full, and a request of higher priority took this one's place"),
                      Resources::kQueueRetryMs));
  }
}

}  // namespace gemmd
