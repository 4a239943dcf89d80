// Throwaway certificates for loopback, made by the openssl program.
#pragma once

#include <string>

namespace gemmd {

// Paths of PEM files.
struct Certificate {
  std::string cert;
  std::string key;
};

// `name` tells it from the program's other certificates.
Certificate MakeAuthority(const std::string& name);

// For a server at 127.0.0.1 or localhost, or for a client.
Certificate MakeCertificate(const std::string& name, const Certificate& authority);

}  // namespace gemmd
