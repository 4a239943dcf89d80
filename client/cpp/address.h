// Where a client's calls go.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace gemmd {

class ServiceAddress {
 public:
  // HOST:PORT, where a name may stand for several replicas; a list of those with commas between; or one of
  // gRPC's own targets, such as dns:///HOST:PORT. gRPC takes only numbers in a list, so its names are
  // resolved here.
  static absl::StatusOr<ServiceAddress> Parse(std::string_view text);

  // As gRPC names it.
  const std::string& target() const { return target_; }
  // The HOST:PORT that certificates must be valid for, which in a list is the first. Empty leaves it to gRPC.
  const std::string& authority() const { return authority_; }

  bool is_list() const { return endpoints_.size() > 1; }
  // Whether traffic is sure to stay on this machine.
  bool is_loopback() const { return loopback_; }
  // Whether it can never stand for more than one server or proxy.
  bool IsSingle() const;

  // An address for each replica that is known now, and at least one. A proxy counts as one.
  std::vector<std::string> Replicas() const;

  const std::string& ToString() const { return text_; }

 private:
  absl::Status ResolveList();

  std::string text_;
  std::string target_;
  std::string authority_;
  std::vector<std::string> endpoints_;  // Each HOST:PORT. Empty for a target that only gRPC understands.
  bool loopback_ = false;
};

}  // namespace gemmd
