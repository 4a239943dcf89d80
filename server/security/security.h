// What the gRPC port asks of its callers, from files that may change while it serves.
#pragma once

#include <grpcpp/security/server_credentials.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/address.h"
#include "server/security/tokens.h"
#include "server/security/watched_files.h"

namespace gemmd {

// A path that is given but empty is an error, so that a script's unset variable turns nothing off.
struct SecurityOptions {
  std::optional<std::string> certificate_path;
  std::optional<std::string> key_path;  // With the certificate.
  std::optional<std::string> client_ca_path;
  std::optional<std::string> tokens_path;
  bool insecure = false;
};

// Refuses to expose `address` further than the options protect it.
absl::Status CheckExposure(const Address& address, const SecurityOptions& options);

class Security {
 public:
  static absl::StatusOr<Security> Create(const SecurityOptions& options);

  // A call without a known token is refused on its headers, whatever its service, and `on_refusal` is called.
  std::shared_ptr<grpc::ServerCredentials> MakeCredentials(std::function<void()> on_refusal) const;

  // Null if none are needed.
  const Tokens* tokens() const { return tokens_.get(); }

  // Takes up the files that have changed. For one thread at a time.
  void Reload();

 private:
  Security() = default;

  absl::Status UseTls(const SecurityOptions& options);

  std::shared_ptr<Tokens> tokens_;
  std::shared_ptr<grpc::experimental::TlsServerCredentialsOptions> tls_;
  std::vector<WatchedFiles> files_;
};

}  // namespace gemmd
