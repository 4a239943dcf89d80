// Addresses, TLS and tokens, from the C++ client and gemmctl.
#include "client/cpp/address.h"
#include "tests/end_to_end/fixture.h"
#include "tests/support/certificates.h"

namespace gemmd {
namespace {

using testing::FieldsAre;

constexpr const char* kWriter = "writer-0123456789";
constexpr const char* kComputer = "computer-0123456789";

class AccessTest : public ServerTest {
 protected:
  void SetUp() override {}

  void StartWithTokens(std::vector<std::string> flags = {}) {
    const std::string tokens = absl::StrCat("write ", kWriter, "\ncompute ", kComputer, "\n");
    flags.push_back("--tokens=" + WriteScratchFile("tokens", tokens).native());
    Launch(flags);
  }

  Client ConnectWith(const std::string& token) const {
    return Client::Connect(address_, {.token = token}).value();
  }
};

TEST_F(AccessTest, ATokenTravelsInPlainTextOnlyToLoopback) {
  StartWithTokens();
  EXPECT_THAT(Client::Connect(address_, {.token = absl::StrCat(kWriter, "\n")}), IsOk());
  EXPECT_THAT(Client::Connect(address_, {.token = "unknown-0123456789"}),
              Fails(StatusCode::kUnauthenticated, "token"));
  // The same server, by an address that the client does not take for loopback.
  const std::string elsewhere = "ipv4:" + address_;
  EXPECT_THAT(Client::Connect(elsewhere), Fails(StatusCode::kUnauthenticated, "token"));
  EXPECT_THAT(Client::Connect(elsewhere, {.token = kWriter}), Fails(StatusCode::kUnavailable, "andshake"));
  // It stays so for each replica in a list.
  EXPECT_THAT(RunProgram({"env", absl::StrCat("GEMMD_TOKEN=", kWriter), "gemmctl",
                          absl::StrCat("--server=", elsewhere, ",", address_), "rm", "w"}),
              FieldsAre(1, HasSubstr("andshake")));
}

TEST_F(AccessTest, OnlyAddressesThatAreSureToStayHereAreLoopback) {
  for (const char* local : {"127.0.0.2:1", "localhost:1", "[::1]:1", "127.0.0.1:1, localhost:2"})
    EXPECT_TRUE(ServiceAddress::Parse(local).value().is_loopback()) << local;
  for (const char* other : {"127.example.com:1", "127.0.0.1:1,192.0.2.1:1", "dns://192.0.2.1/localhost:1"})
    EXPECT_FALSE(ServiceAddress::Parse(other).value().is_loopback()) << other;
}

TEST_F(AccessTest, AComputeTokenGetsTheSameBitsFromALargeInlineProduct) {
  StartWithTokens();
  const Tensor a = RandomTensor({kF32, {2100, 60}}, 1);
  const Tensor b = RandomTensor({kF32, {60, 600}}, 2);
  EXPECT_EQ(ConnectWith(kComputer).Matmul(a, b).value().tensor,
            ConnectWith(kWriter).Matmul(a, b).value().tensor);
  EXPECT_THAT(ConnectWith(kComputer).Put(b), Fails(StatusCode::kPermissionDenied, "token"));
}

TEST_F(AccessTest, EveryCommandWorksWithMutualTlsAndAToken) {
  const Certificate authority = MakeAuthority("authority");
  const Certificate server = MakeCertificate("server", authority);
  const Certificate caller = MakeCertificate("caller", authority);
  StartWithTokens(
      {"--tls-cert=" + server.cert, "--tls-key=" + server.key, "--tls-client-ca=" + authority.cert});
  const ClientOptions full = {.token = kWriter, .ca = authority.cert, .cert = caller.cert, .key = caller.key};
  EXPECT_THAT(Client::Connect(address_ + "," + address_, full), IsOk());
  for (const auto spoil : {+[](ClientOptions& options) { options.ca = ""; },
                           +[](ClientOptions& options) { options.cert = options.key = ""; },
                           +[](ClientOptions& options) { options.server_name = "other.test"; }}) {
    ClientOptions options = full;
    spoil(options);
    EXPECT_THAT(Client::Connect(address_, options), Fails(StatusCode::kUnavailable, "cannot reach"));
  }

  const std::string token_file = WriteScratchFile("token", absl::StrCat(kWriter, "\n"));
  const std::string plain = SamplePath("plain.npy");
  for (std::vector<std::string> command : std::vector<std::vector<std::string>>{
           {"info"},
           {"put", plain},
           {"ls"},
           {"get", "plain", "-o", ScratchPath("got.npy")},
           {"matmul", plain, "@plain", "--transpose-b"},
           {"load", "--weight=plain", "--requests=20", "--warm-up=0", "--connections=2"},
           {"load", "--shape=8x8", "--requests=20", "--warm-up=0", "--connections=2", "--transport=stream"},
           {"rm", "plain"}}) {
    command.insert(command.begin(),
                   {"gemmctl", "--server=" + address_, "--ca=" + authority.cert, "--cert=" + caller.cert,
                    "--key=" + caller.key, "--token-file=" + token_file});
    EXPECT_THAT(RunProgram(command), FieldsAre(0, testing::_));
  }
}

TEST_F(AccessTest, MistakesAreNamed) {
  StartWithTokens();
  const std::vector<std::pair<ClientOptions, std::string>> cases = {
      {{.cert = "c"}, "together"},
      {{.ca = ScratchPath("absent")}, "is missing"},
      {{.ca = WriteScratchFile("text", "text")}, "not in PEM format"},
      {{.ca = "-----BEGIN CERTIFICATE"}, "not its content"},
      {{.token = "two\nlines"}, "printable"}};
  for (const auto& [options, cause] : cases)
    EXPECT_THAT(Client::Connect(address_, options), IsInvalid(cause));
  EXPECT_THAT(Client::Connect("http://" + address_), IsInvalid("not the URL"));
  EXPECT_THAT(Client::Connect(address_ + ","), IsInvalid("is not HOST:PORT"));
  EXPECT_THAT(Client::Connect(address_ + ",[::1]:1"), IsInvalid("all IPv4 or all IPv6"));
  EXPECT_THAT(
      RunProgram({"gemmctl", "--server=" + address_, "--token-file=" + ScratchPath("absent").native(), "ls"}),
      FieldsAre(testing::Gt(0), HasSubstr("is missing")));
}

}  // namespace
}  // namespace gemmd
