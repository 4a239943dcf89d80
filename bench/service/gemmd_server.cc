#include "bench/service/gemmd_server.h"

#include "client/cli/load/gemmd_protocol.h"
#include "tensor/reference.h"

namespace gemmd::bench {
namespace {

constexpr int kClients = 8;

std::string_view FlagName(std::string_view flag) { return flag.substr(0, flag.find('=')); }

}  // namespace

load::Recipe Layer(int64_t width, DType weight, int64_t rows, double share) {
  const bool int4 = weight == DType::kInt4;
  return {.weight = {.shape = {width, width}, .store_as = int4 ? std::optional(weight) : std::nullopt},
          .rows = rows,
          .call = {.options = {.quantize_activations = int4, .out_dtype = DType::kBFloat16}},
          .share = share};
}

absl::StatusOr<std::shared_ptr<GemmdServer>> GemmdServer::Start(const Settings& settings,
                                                                const std::vector<std::string>& flags) {
  std::vector<std::string> command = settings.gemmd_environment;
  command.insert(command.end(), {settings.gemmd, "--metrics-listen=none"});
  std::ranges::copy_if(settings.gemmd_flags, std::back_inserter(command), [&](const std::string& flag) {
    return std::ranges::find(flags, FlagName(flag), FlagName) == flags.end();
  });
  std::ranges::copy(flags, std::back_inserter(command));
  ABSL_ASSIGN_OR_RETURN(auto process, ServerProcess::Start(command, settings.scratch / "gemmd.log"));
  ABSL_RETURN_IF_ERROR(WithContext("gemmd", process->AwaitListening()));

  std::vector<Client> clients;
  while (clients.size() < kClients) {
    ABSL_ASSIGN_OR_RETURN(Client client, Client::Connect(process->address(), {.timeout = absl::Minutes(5)}));
    clients.push_back(std::move(client));
  }
  return std::make_shared<GemmdServer>(std::move(process), std::move(clients));
}

absl::StatusOr<load::Target> GemmdServer::PrepareStoredProducts(int64_t size) {
  ABSL_ASSIGN_OR_RETURN(load::Target target,
                        Prepare({Layer(size, DType::kBFloat16, size)}, load::Transport::kClient));
  target.workload.probes.resize(1);
  load::Probe& product = target.workload.probes.front();
  ABSL_ASSIGN_OR_RETURN(const StoredTensor a, client().Put(product.input));

  // The answer that met FP64 was for an inline A, which is cut differently and may have other bits.
  ABSL_ASSIGN_OR_RETURN(const MatmulResult alone, client().Linear(a, product.weight, product.call));
  ABSL_ASSIGN_OR_RETURN(const Tensor checked, Tensor::Create(alone.tensor.spec(), {product.answer}));
  const auto both_ends = [&](const Tensor& result) { return load::CycleRows(result, size - 8, 16).Values(); };
  if (RelativeError(both_ends(alone.tensor), both_ends(checked)) > target.workload.kinds.front().tolerance)
    return absl::DataLossError("the product of two stored matrices is wrong");
  product.answer = alone.tensor.part(Part::kValues);
  target.call_client = [a, clients = builder_.clients()](const load::Probe& probe, int caller) {
    return load::ToReply(clients[caller % clients.size()].Linear(a, probe.weight, probe.call));
  };
  return target;
}

}  // namespace gemmd::bench
