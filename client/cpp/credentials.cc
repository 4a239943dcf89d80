#include "client/cpp/credentials.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

constexpr std::string_view kPemMark = "-----BEGIN";

// gRPC's own token credentials refuse a plain connection, even on loopback.
class BearerToken final : public grpc::MetadataCredentialsPlugin {
 public:
  explicit BearerToken(std::string_view token) : header_(absl::StrCat("Bearer ", token)) {}

  bool IsBlocking() const override { return false; }

  grpc::Status GetMetadata(grpc::string_ref /*service*/, grpc::string_ref /*method*/,
                           const grpc::AuthContext& /*context*/,
                           std::multimap<std::string, std::string>* metadata) override {
    metadata->emplace("authorization", header_);
    return grpc::Status::OK;
  }

 private:
  const std::string header_;
};

absl::StatusOr<std::string> ReadPem(std::string_view option, const std::string& path) {
  if (path.empty()) return "";
  // Taken for a path, a private key would end up in the message below.
  if (absl::StrContains(path, kPemMark)) return Invalid(option, " must be a file's path, not its content");
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  if (absl::StrContains(content.view(), kPemMark)) return content.str();
  return Invalid(option, " ", Quoted(path),
                 content ? " is not in PEM format" : " is missing, empty or unreadable");
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Tls(const ClientOptions& options) {
  if (options.cert.empty() != options.key.empty()) return Invalid("cert and key must be given together");
  grpc::SslCredentialsOptions pems;
  ABSL_ASSIGN_OR_RETURN(pems.pem_root_certs, ReadPem("ca", options.ca));
  ABSL_ASSIGN_OR_RETURN(pems.pem_cert_chain, ReadPem("cert", options.cert));
  ABSL_ASSIGN_OR_RETURN(pems.pem_private_key, ReadPem("key", options.key));
  return grpc::SslCredentials(pems);
}

}  // namespace

bool UsesTls(const ServiceAddress& address, const ClientOptions& options) {
  return options.tls || !options.ca.empty() || !options.cert.empty() || !options.key.empty() ||
         (!options.token.empty() && !address.is_loopback());
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(const ServiceAddress& address,
                                                                      const ClientOptions& options) {
  std::shared_ptr<grpc::ChannelCredentials> transport = grpc::InsecureChannelCredentials();
  if (UsesTls(address, options)) {
    ABSL_ASSIGN_OR_RETURN(transport, Tls(options));
  }
  if (options.token.empty()) return transport;

  const std::string_view token = absl::StripAsciiWhitespace(options.token);  // A file ends in a newline.
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isprint))
    return Invalid("the token must be printable ASCII, and not empty");
  return grpc::CompositeChannelCredentials(
      transport, grpc::experimental::MetadataCredentialsFromPlugin(
                     std::make_unique<BearerToken>(token),
                     address.is_loopback() ? GRPC_SECURITY_NONE : GRPC_PRIVACY_AND_INTEGRITY));
}

}  // namespace gemmd
