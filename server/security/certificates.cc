#include "server/security/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

using Reader = std::unique_ptr<BIO, decltype([](BIO* owned) { BIO_free(owned); })>;
using Certificate = std::unique_ptr<X509, decltype([](X509* owned) { X509_free(owned); })>;
using Key = std::unique_ptr<EVP_PKEY, decltype([](EVP_PKEY* owned) { EVP_PKEY_free(owned); })>;

Reader Reading(std::string_view pem) {
  return Reader(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

// Without this, OpenSSL would ask for one on the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

absl::StatusOr<std::vector<Certificate>> ReadCertificates(std::string_view pem) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  const Reader reader = Reading(pem);
  std::vector<Certificate> certificates;
  while (Certificate next{PEM_read_bio_X509(reader.get(), nullptr, NoPassword, nullptr)})
    certificates.push_back(std::move(next));
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
    return Invalid("certificate ", certificates.size() + 1, " is damaged or cut short");
  if (certificates.empty())
    return Invalid("there is no certificate in PEM form (-----BEGIN CERTIFICATE-----)");
  return certificates;
}

}  // namespace

absl::Status CheckCertificates(std::string_view pem) { return ReadCertificates(pem).status(); }

absl::Status CheckIdentity(std::string_view chain, std::string_view key) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  ABSL_ASSIGN_OR_RETURN(const std::vector<Certificate> certificates, ReadCertificates(chain));
  const Key parsed(PEM_read_bio_PrivateKey(Reading(key).get(), nullptr, NoPassword, nullptr));
  if (parsed == nullptr) return Invalid("there is no private key in PEM form, or it needs a password");
  if (X509_check_private_key(certificates.front().get(), parsed.get()) != 1)
    return Invalid("the key does not belong to the first certificate");
  if (X509_cmp_current_time(X509_get0_notAfter(certificates.front().get())) < 0)
    return Invalid("the certificate has expired");
  return absl::OkStatus();
}

}  // namespace gemmd
