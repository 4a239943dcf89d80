#include "tests/support/certificates.h"

#include <vector>

#include "tests/support/process.h"
#include "tests/support/testing.h"

namespace gemmd {
namespace {

Certificate Make(const std::string& name, const std::vector<std::string>& flags) {
  const Certificate made{ScratchPath(name + ".crt"), ScratchPath(name + ".key")};
  std::vector<std::string> command = {"openssl",
                                      "req",
                                      "-config=/dev/null",
                                      "-x509",
                                      "-newkey=ec",
                                      "-pkeyopt=ec_paramgen_curve:P-256",
                                      "-noenc",
                                      "-subj=/CN=" + name,
                                      "-out=" + made.cert,
                                      "-keyout=" + made.key};
  command.insert(command.end(), flags.begin(), flags.end());
  const Finished openssl = RunProgram(command);
  EXPECT_EQ(openssl.exit_code, 0) << openssl.output;
  return made;
}

}  // namespace

Certificate MakeAuthority(const std::string& name) {
  return Make(name, {"-addext=basicConstraints=critical,CA:TRUE"});
}

Certificate MakeCertificate(const std::string& name, const Certificate& authority) {
  return Make(name, {"-CA=" + authority.cert, "-CAkey=" + authority.key,
                     "-addext=subjectAltName=IP:127.0.0.1,DNS:localhost"});
}

}  // namespace gemmd
