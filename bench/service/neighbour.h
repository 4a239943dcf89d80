// Another process that keeps a server busy with large products, as another tenant would.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "bench/service/server_process.h"

namespace gemmd::bench {

// A large result takes far longer to read than to compute, so one caller would leave the GPU nearly idle.
constexpr int kLargeCallers = 4;

// The process's own work: W·Wᵀ for the stored square `weight`, again and again, with a byte of output for
// each. It ends after `duration`, or at the first failure.
absl::Status RepeatProduct(const std::string& address, const std::string& weight, absl::Duration duration);

class Neighbour {
 public:
  // Returns once products are being answered. They go on for longer than `duration`.
  static absl::StatusOr<Neighbour> Start(const std::string& address, const std::string& weight,
                                         absl::Duration duration, const std::filesystem::path& log);

  // An error if it has stopped.
  absl::Status Check() const;

 private:
  std::shared_ptr<ServerProcess> process_;
};

}  // namespace gemmd::bench
