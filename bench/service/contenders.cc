#include "bench/service/contenders.h"

#include <fstream>
#include <future>

#include "bench/service/protocols.h"

namespace gemmd::bench {
namespace {

// PyTorch changes a row's bits with the batch, so each of its answers is compared with FP64 instead.
constexpr double kPeerTolerance = 1e-2;

// Computed while the servers start.
using FutureKey = std::shared_future<load::AnswerKey>;
using ProtocolFactory = std::shared_ptr<load::Protocol> (*)(const load::Workload&);

// Each probe's answer is its own input.
load::Target EchoTarget(const load::AnswerKey& key, int64_t rows, ProtocolFactory protocol) {
  load::Target target = {.workload = {.kinds = {{}}}};
  for (int64_t i = 0; i < (rows == 1 ? key.distinct_rows() : 2); ++i) {
    const Tensor input = key.Input(i, rows);
    target.workload.probes.push_back({.input = input, .answer = input.part(Part::kValues)});
  }
  target.protocol = protocol(target.workload);
  return target;
}

absl::StatusOr<Contender> StartPeer(const Settings& settings, const std::string& name,
                                    std::vector<std::string> command, ProtocolFactory protocol,
                                    const FutureKey& key) {
  ABSL_ASSIGN_OR_RETURN(const auto process,
                        ServerProcess::Start(std::move(command), settings.scratch / (name + ".log")));
  const auto takes = [protocol](const Scenario& scenario) {
    return !scenario.gemmd_only &&
           (protocol == RowsProtocol || scenario.load.transport != load::Transport::kBundles);
  };
  const auto prepare = [=, address = process->address()](const Scenario& scenario) {
    load::Target target = EchoTarget(key.get(), scenario.rows, protocol);
    target.address = address;
    if (name == "echo") return target;
    target.is_right = [key, spec = target.workload.probes.front().input.spec()](int probe,
                                                                                const absl::Cord& bytes) {
      const absl::StatusOr<Tensor> result = Tensor::Create(spec, {bytes});
      return result.ok() && key.get().Error({{.first_row = probe, .result = *result}}) <= kPeerTolerance;
    };
    return target;
  };
  return Contender{.name = name, .process = process, .takes = takes, .prepare = prepare};
}

absl::Status StartPeers(const Settings& settings, std::vector<Contender>& contenders) {
  const bool multiplies = settings.Chooses("python") || settings.Chooses("triton");
  if (!multiplies && !settings.Chooses("echo")) return absl::OkStatus();
  // Echo needs only the key's inputs, so for it alone one channel will do.
  const Tensor weight = load::RandomWeight(multiplies ? settings.width : 1, settings.width);
  const std::string weight_path = settings.scratch / "weight.bin";
  if (!(std::ofstream(weight_path) << weight.part(Part::kValues) << std::flush))
    return absl::ErrnoToStatus(errno, "writing " + weight_path);
  const FutureKey key = std::async(
      std::launch::async, [weight] { return load::AnswerKey::Create(DType::kBFloat16, weight, {}).value(); });

  const auto start = [&](const char* name, std::vector<std::string> command,
                         ProtocolFactory protocol) -> absl::Status {
    if (!settings.Chooses(name)) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(contenders.emplace_back(),
                          StartPeer(settings, name, std::move(command), protocol, key));
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(
      start("echo", {std::filesystem::read_symlink("/proc/self/exe"), "serve-echo"}, RowsProtocol));
  ABSL_RETURN_IF_ERROR(
      start("python", {"python3", "-B", settings.peers / "python_server.py", weight_path}, RowsProtocol));
  return start("triton", {"bash", settings.peers / "triton_server.sh", weight_path}, TritonProtocol);
}

}  // namespace

absl::StatusOr<std::vector<Contender>> StartContenders(const Settings& settings) {
  std::vector<Contender> contenders;
  ABSL_RETURN_IF_ERROR(StartPeers(settings, contenders));
  std::shared_ptr<GemmdServer> server;
  for (const auto& [name, weight] :
       {std::pair("gemmd", DType::kBFloat16), std::pair("gemmd_int4", DType::kInt4)}) {
    if (!settings.Chooses(name)) continue;
    if (server == nullptr) {
      ABSL_ASSIGN_OR_RETURN(server, GemmdServer::Start(settings));
    }
    const auto prepare = [server, weight, width = settings.width](const Scenario& scenario) {
      load::Recipe recipe = Layer(width, weight, scenario.rows);
      recipe.weights = scenario.weights;
      return server->Prepare({recipe}, scenario.load.transport);
    };
    contenders.push_back({name, server->process(), server, [](const Scenario&) { return true; }, prepare});
  }
  return contenders;
}

}  // namespace gemmd::bench
