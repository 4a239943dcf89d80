#include "bench/service/memory.h"

#include <array>
#include <cstdio>
#include <iostream>

#include "bench/service/churn.h"
#include "bench/service/gemmd_server.h"
#include "tensor/portability.h"

namespace gemmd::bench {
namespace {

using load::Transport;

constexpr int kWarmUpDivisor = 5;  // The soak's warm-up is a fifth as long as the soak.
constexpr int kStreamWindow = 16;

constexpr int64_t kQueueBytes = 64 * kMiB;
// From docs/architecture.md: the queue, gRPC's own buffers, and idle pinned buffers.
constexpr int64_t kHostBoundBytes = kQueueBytes + (2 * kQueueBytes + kGiB) + 256 * kMiB;
constexpr int64_t kOverloadRowsBytes = kMiB;  // Each way.

// Of all the GPUs and all their processes, because a container hides which process is which. 0 without a GPU.
int64_t GpuBytesInUse() {
  const std::unique_ptr<FILE, int (*)(FILE*)> output(
      // NOLINTNEXTLINE(bugprone-command-processor): the command is a constant.
      popen("nvidia-smi --query-gpu=memory.used --format=csv,noheader,nounits 2>/dev/null", "r"), pclose);
  std::array<char, 64> line{};
  int64_t total = 0;
  for (int64_t mebibytes = 0;
       output != nullptr && fgets(line.data(), line.size(), output.get()) != nullptr;) {
    if (absl::SimpleAtoi(line.data(), &mebibytes)) total += mebibytes * kMiB;
  }
  return total;
}

// An idle server gives freed memory back within a second and a half.
absl::StatusOr<int64_t> RestingBytes(const ServerProcess& process) {
  absl::SleepFor(absl::Seconds(1.5));
  return process.MemoryBytes("VmRSS");
}

// `open` requests at once, by calls and then by streams.
std::array<load::Load, 2> CallsAndStreams(const load::Load& base, int open) {
  std::array loads = {base, base};
  loads[0].callers = open;
  loads[1].transport = Transport::kStream;
  loads[1].callers = open / kStreamWindow;
  loads[1].window = kStreamWindow;
  return loads;
}

}  // namespace

absl::Status RunSoak(const Settings& settings, Recorder& recorder) {
  const int64_t others_gpu_bytes = GpuBytesInUse();
  ABSL_ASSIGN_OR_RETURN(const auto server, GemmdServer::Start(settings));
  const ServerProcess& process = *server->process();
  std::vector<load::Recipe> mix;
  for (const DType weight : {DType::kBFloat16, DType::kInt4}) {
    for (const auto& [rows, share] : {std::pair(1, 90.0), {3, 8.0}, {16, 1.7}, {61, 0.25}, {200, 0.05}})
      mix.push_back(Layer(settings.width, weight, rows, share));
  }
  ABSL_ASSIGN_OR_RETURN(const load::Target target, server->Prepare(mix));

  load::Load base = settings.base;
  base.warm_up = absl::ZeroDuration();
  base.duration = absl::Hours(1);
  base.requests = CeilDiv(settings.soak_requests, 2 * kWarmUpDivisor);
  Churn warming(process.address(), settings.width);
  for (const load::Load& load : CallsAndStreams(base, 128)) {
    ABSL_ASSIGN_OR_RETURN(const load::Outcome outcome, load::Generate(target, load));
    ABSL_RETURN_IF_ERROR(outcome.total.Verdict());
  }
  ABSL_RETURN_IF_ERROR(warming.Stop().status());
  Soak soak = {.requests = settings.soak_requests};
  ABSL_ASSIGN_OR_RETURN(soak.host.before_bytes, process.MemoryBytes("VmRSS"));
  ABSL_ASSIGN_OR_RETURN(soak.resting_host.before_bytes, RestingBytes(process));
  const int64_t gpu_bytes = GpuBytesInUse() - others_gpu_bytes;

  base.requests = CeilDiv(settings.soak_requests, 2);
  Churn churn(process.address(), settings.width);
  for (const load::Load& load : CallsAndStreams(base, 128))
    recorder.Add(absl::StrCat(kSoak, "_", Name(load.transport)), "gemmd", Measure(process, target, load));
  ABSL_ASSIGN_OR_RETURN(const std::string churned, churn.Stop());
  std::cout << "Beside the soak: " << churned << '\n';
  ABSL_ASSIGN_OR_RETURN(soak.host.after_bytes, process.MemoryBytes("VmRSS"));
  ABSL_ASSIGN_OR_RETURN(soak.resting_host.after_bytes, RestingBytes(process));
  if (gpu_bytes > 0) soak.gpu = {gpu_bytes, GpuBytesInUse() - others_gpu_bytes};
  recorder.results().soak = soak;
  return absl::OkStatus();
}

absl::Status RunOverload(const Settings& settings, Recorder& recorder) {
  ABSL_ASSIGN_OR_RETURN(const auto server,
                        GemmdServer::Start(settings, {absl::StrCat("--queue-bytes=", kQueueBytes)}));
  const int64_t rows = kOverloadRowsBytes / ByteCount(DType::kBFloat16, settings.width);
  ABSL_ASSIGN_OR_RETURN(const load::Target target,
                        server->Prepare({Layer(settings.width, DType::kBFloat16, rows)}));
  ABSL_RETURN_IF_ERROR(server->process()->ForgetPeakMemory());
  Overload overload = {.bound_bytes = kHostBoundBytes};
  ABSL_ASSIGN_OR_RETURN(overload.host.before_bytes, server->process()->MemoryBytes("VmRSS"));

  for (const load::Load& load : CallsAndStreams(settings.base, 10 * kQueueBytes / (2 * kOverloadRowsBytes))) {
    ABSL_ASSIGN_OR_RETURN(load::Outcome outcome, load::Generate(target, load));
    load::Summary& total = outcome.total;
    const int64_t refused = total.failures[absl::StatusCode::kResourceExhausted];
    overload.refused += refused;
    if (total.counts.wrong > 0 || total.counts.failed > refused) return total.Verdict();
  }
  ABSL_ASSIGN_OR_RETURN(overload.host.after_bytes, server->process()->MemoryBytes("VmHWM"));
  recorder.results().overload = overload;
  return absl::OkStatus();
}

}  // namespace gemmd::bench
