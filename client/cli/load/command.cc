// gemmctl load: closed-loop callers on one weight, with every answer checked.
#include "client/cli/command.h"

#include <atomic>
#include <chrono>
#include <limits>
#include <thread>

#include "absl/strings/str_format.h"
#include "client/cli/load/probes.h"
#include "client/cli/load/tally.h"
#include "tensor/random.h"

namespace gemmd::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kLargestRandomElements = int64_t{1} << 31;

struct Flags {
  std::string weight;
  std::pair<int64_t, int64_t> shape = {4096, 4096};
  PutOptions put;
  int64_t rows = 1;
  std::optional<DType> dtype = DType::kBFloat16;
  MatmulCall call;
  int callers = 16;
  int connections = 8;
  double seconds = 5;
  int64_t requests = std::numeric_limits<int64_t>::max();
};

absl::Status CheckRandom(std::string_view what, const TensorSpec& spec) {
  ABSL_RETURN_IF_ERROR(WithContext(what, spec.Validate()));
  if (spec.elements() <= kLargestRandomElements) return absl::OkStatus();
  return Invalid(what, " would be ", spec.ToString(), ", and the limit is 2^31 elements");
}

absl::StatusOr<StoredTensor> Weight(const Flags& flags, const Client& client) {
  if (!flags.weight.empty()) return client.Find(flags.weight.substr(flags.weight.starts_with('@') ? 1 : 0));
  const TensorSpec spec{DType::kBFloat16, {flags.shape.first, flags.shape.second}};
  ABSL_RETURN_IF_ERROR(CheckRandom("the weight", spec));
  PutOptions options = flags.put;
  options.idle_lifetime_seconds = 120;  // In case the test is interrupted.
  return client.Put(RandomTensor(spec, /*seed=*/1000), options);
}

absl::Status Drive(const Flags& flags, const std::vector<Client>& clients, const StoredTensor& weight,
                   const Probes& probes) {
  std::vector<Tally> tallies(flags.callers);
  std::atomic<int64_t> started = 0;
  const Clock::time_point start = Clock::now();
  const Clock::time_point end = start + absl::ToChronoNanoseconds(absl::Seconds(flags.seconds));
  {
    std::vector<std::jthread> callers(flags.callers);
    for (int caller = 0; caller < flags.callers; ++caller) {
      callers[caller] = std::jthread([&, caller] {
        const Client& client = clients[caller % clients.size()];
        for (int64_t index = started++; index < flags.requests && Clock::now() < end; index = started++) {
          const Probe& probe = probes.items[index % probes.items.size()];
          const Clock::time_point sent = Clock::now();
          const absl::StatusOr<MatmulResult> result = client.Linear(probe.input, weight, flags.call);
          tallies[caller].Add(result, probe.answer, absl::FromChrono(Clock::now() - sent));
          if (absl::IsUnavailable(result.status())) return;
        }
      });
    }
  }
  const absl::Duration elapsed = absl::FromChrono(Clock::now() - start);
  Tally total;
  for (const Tally& tally : tallies) total.Merge(tally);
  total.Print(elapsed);
  return total.Verdict();
}

absl::Status Load(const Flags& flags, const Connector& connect) {
  std::vector<Client> clients;
  for (int i = 0; i < std::min(flags.connections, flags.callers); ++i) {
    ABSL_ASSIGN_OR_RETURN(Client client, connect());
    clients.push_back(std::move(client));
  }
  ABSL_ASSIGN_OR_RETURN(const StoredTensor weight, Weight(flags, clients.front()));
  if (weight.spec.shape.size() != 2) return Invalid("the weight must be N x K, not ", weight.spec.ToString());
  const TensorSpec input{flags.dtype.value_or(DType::kBFloat16), {flags.rows, weight.spec.columns()}};
  ABSL_RETURN_IF_ERROR(CheckRandom("an input", input));
  absl::PrintF("load      %d callers, each %s on %s\n", flags.callers, input.ToString(),
               weight.spec.ToString());

  ABSL_ASSIGN_OR_RETURN(const Probes probes, MakeProbes(clients.front(), input, weight, flags.call));
  absl::PrintF("error     %.1e against FP64 on %d inputs; the tolerance is %.1e\n", probes.error,
               probes.items.size(), probes.tolerance);
  if (probes.error > probes.tolerance) return absl::DataLossError("the answers are outside the tolerance");
  return Drive(flags, clients, weight, probes);
}

}  // namespace

Command AddLoad(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* command = app.add_subcommand("load", "Load-test x @ W.T with random x, checking every answer");
  command->footer(
      "Each input is first sent alone and checked against FP64. Under load, every answer must then have the "
      "same bits. "
      "The exit status is 1 if any request fails or any answer is wrong.");
  CLI::Option* stored = command
                            ->add_option("--weight", flags->weight,
                                         "A stored N x K tensor; a random one is uploaded by default")
                            ->type_name("NAME");
  command->add_option("--shape", flags->shape, "The random weight's shape")
      ->delimiter('x')
      ->type_name("NxK")
      ->default_str("4096x4096")
      ->excludes(stored);
  AddTypeOption(*command, "--store-as", flags->put.store_as,
                "The random weight's type, such as int4; bfloat16 by default");
  command->get_option("--store-as")->excludes(stored);
  command->add_option("--group-size", flags->put.group_size, "The random weight's int4 group size")
      ->excludes(stored);
  AddTypeOption(*command, "--dtype", flags->dtype, "The inputs' type; bfloat16 by default");
  const auto add_count = [&](const char* name, auto& value, double most, const char* help) {
    return command->add_option(name, value, help)
        ->check(CLI::Range(0.001, most).description(""))
        ->capture_default_str();
  };
  add_count("--rows", flags->rows, 1e9, "Rows in each request");
  add_count("--callers", flags->callers, 4096, "Callers, each with one request open");
  add_count("--connections", flags->connections, 256, "Connections that they share");
  add_count("--seconds", flags->seconds, 1e6, "Stop after this long");
  add_count("--requests", flags->requests, 1e18, "Stop after this many, if that is sooner")->default_str("");
  AddProductOptions(*command, flags->call);
  return {command, [flags](const Connector& connect) { return Load(*flags, connect); }};
}

}  // namespace gemmd::cli
