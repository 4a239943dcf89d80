// A gemmd of the benchmark's own, and the requests that it is given.
#pragma once

#include <memory>

#include "bench/service/server_process.h"
#include "bench/service/settings.h"
#include "client/cli/load/target_builder.h"

namespace gemmd::bench {

// BF16 rows on a square weight. On INT4 they are quantized to FP8, which is W4A8.
load::Recipe Layer(int64_t width, DType weight, int64_t rows, double share = 1);

class GemmdServer {
 public:
  // `flags` replace any of the settings' flags with the same name.
  static absl::StatusOr<std::shared_ptr<GemmdServer>> Start(const Settings& settings,
                                                            const std::vector<std::string>& flags = {});
  GemmdServer(std::shared_ptr<ServerProcess> process, std::vector<Client> clients)
      : process_(std::move(process)), builder_(process_->address(), std::move(clients), {}) {}

  const std::shared_ptr<ServerProcess>& process() const { return process_; }
  const Client& client() const { return builder_.clients().front(); }

  // A target must be destroyed before its server.
  absl::StatusOr<load::Target> Prepare(absl::Span<const load::Recipe> recipes,
                                       load::Transport transport = load::Transport::kUnary) {
    return builder_.Build(recipes, transport);
  }
  // BF16 products of two stored size × size matrices, for Transport::kClient.
  absl::StatusOr<load::Target> PrepareStoredProducts(int64_t size);

 private:
  const std::shared_ptr<ServerProcess> process_;
  load::TargetBuilder builder_;
};

}  // namespace gemmd::bench
