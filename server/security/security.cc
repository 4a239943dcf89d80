#include "server/security/security.h"

#include <grpc/credentials.h>

#include <algorithm>
#include <span>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/security/certificates.h"

namespace gemmd {
namespace {

using grpc::experimental::InMemoryCertificateProvider;
using grpc::experimental::TlsServerCredentialsOptions;
using Contents = std::vector<std::string>;

// gRPC's C++ classes check tokens only under TLS, so these two are made with its C interface.
struct Credentials final : grpc::ServerCredentials {
  explicit Credentials(grpc_server_credentials* owned) : grpc::ServerCredentials(owned) {}
};

struct TokenCheck {
  static void Process(void* state, grpc_auth_context* /*context*/, const grpc_metadata* headers, size_t count,
                      grpc_process_auth_metadata_done_cb done, void* call) {
    const auto& self = *static_cast<const TokenCheck*>(state);
    const std::span all(headers, count);
    const auto header =
        std::ranges::find(all, kAuthorization, [](const grpc_metadata& each) { return Text(each.key); });
    const absl::Status status =
        self.tokens->Check(header != all.end() ? Text(header->value) : "", Role::kCompute);
    if (!status.ok()) self.on_refusal();
    done(call, nullptr, 0, nullptr, 0, static_cast<grpc_status_code>(status.code()),
         absl::StatusMessageAsCStr(status));
  }

  static void Destroy(void* state) { delete static_cast<TokenCheck*>(state); }

  static std::string_view Text(const grpc_slice& slice) {
    return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice)};
  }

  std::shared_ptr<const Tokens> tokens;
  std::function<void()> on_refusal;
};

}  // namespace

absl::Status CheckExposure(const Address& address, const SecurityOptions& options) {
  if (address.IsLoopback()) return absl::OkStatus();
  const auto refusal = [&](std::string_view reason) {
    return absl::FailedPreconditionError(
        absl::StrCat("other machines can reach ", address.ToString(), ", and ", reason));
  };
  if (options.tokens_path && !options.certificate_path)
    return refusal("tokens would travel in plain text; add --tls-cert and --tls-key");
  if (options.insecure || options.tokens_path || options.client_ca_path) return absl::OkStatus();
  return refusal(absl::StrCat("anyone could use it; add ",
                              options.certificate_path ? "" : "--tls-cert and --tls-key with ",
                              "--tokens or --tls-client-ca, or pass --insecure"));
}

absl::StatusOr<Security> Security::Create(const SecurityOptions& options) {
  Security security;
  if (options.certificate_path) ABSL_RETURN_IF_ERROR(security.UseTls(options));
  if (!options.tokens_path) return security;
  security.tokens_ = std::make_shared<Tokens>();
  ABSL_ASSIGN_OR_RETURN(
      WatchedFiles file,
      WatchedFiles::Load({*options.tokens_path}, [tokens = security.tokens_](const Contents& text) {
        return tokens->Replace(text[0]);
      }));
  security.files_.push_back(std::move(file));
  return security;
}

absl::Status Security::UseTls(const SecurityOptions& options) {
  const auto provider = std::make_shared<InMemoryCertificateProvider>();
  ABSL_ASSIGN_OR_RETURN(
      WatchedFiles identity,
      WatchedFiles::Load(
          {*options.certificate_path, *options.key_path}, [provider](const Contents& pem) -> absl::Status {
            ABSL_RETURN_IF_ERROR(CheckIdentity(pem[0], pem[1]));
            return provider->UpdateIdentityKeyCertPair(
                std::vector<grpc::experimental::IdentityKeyOrSignerCertPair>{{pem[1], pem[0]}});
          }));
  files_.push_back(std::move(identity));
  ABSL_ASSIGN_OR_RETURN(const TlsServerCredentialsOptions tls, TlsServerCredentialsOptions::Create(provider));
  tls_ = std::make_shared<TlsServerCredentialsOptions>(tls);
  if (!options.client_ca_path) return absl::OkStatus();

  ABSL_ASSIGN_OR_RETURN(
      WatchedFiles authorities,
      WatchedFiles::Load({*options.client_ca_path}, [provider](const Contents& pem) -> absl::Status {
        ABSL_RETURN_IF_ERROR(CheckCertificates(pem[0]));
        return provider->UpdateRoot(pem[0]);
      }));
  files_.push_back(std::move(authorities));
  tls_->set_root_certificate_provider(provider);
  tls_->set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  return absl::OkStatus();
}

std::shared_ptr<grpc::ServerCredentials> Security::MakeCredentials(std::function<void()> on_refusal) const {
  grpc_server_credentials* credentials =
      tls_ != nullptr ? grpc_tls_server_credentials_create(tls_->c_credentials_options())
                      : grpc_insecure_server_credentials_create();
  if (tokens_ != nullptr) {
    grpc_server_credentials_set_auth_metadata_processor(
        credentials,
        {TokenCheck::Process, TokenCheck::Destroy, new TokenCheck{tokens_, std::move(on_refusal)}});
  }
  return std::make_shared<Credentials>(credentials);
}

void Security::Reload() {
  for (WatchedFiles& files : files_) files.Reload();
}

}  // namespace gemmd
