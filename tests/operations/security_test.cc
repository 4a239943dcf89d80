// TLS, client certificates and tokens, as grpcurl and a bare stub meet them.
#include <array>
#include <filesystem>

#include "proto/status.h"
#include "tests/end_to_end/fixture.h"
#include "tests/end_to_end/messages.h"
#include "tests/support/certificates.h"

namespace gemmd {
namespace {

using testing::FieldsAre;
using testing::Not;
using Flags = std::vector<std::string>;

const char* const kComputeToken = "compute-0123456789abcdef";
const char* const kWriteToken = "write-0123456789abcdef";

auto Succeeds() { return FieldsAre(0, testing::_); }
auto Complains(const std::string& cause = "") { return FieldsAre(testing::Gt(0), HasSubstr(cause)); }
std::string Bearer(const std::string& token) { return "-H=authorization: Bearer " + token; }

class SecurityTest : public ServerTest {
 protected:
  void SetUp() override {}

  // Through reflection, unless `flags` name a .proto file.
  Finished Grpcurl(Flags flags, const std::string& method = "gemmd.v1.MatmulService/GetServerInfo") const {
    flags.insert(flags.begin(), {"grpcurl", "-connect-timeout=3"});
    flags.insert(flags.end(), {address_, method});
    return RunProgram(flags);
  }

  // Replaces a file in one step, and returns what the server logs about it.
  std::string Change(const std::string& name, const std::string& contents) {
    std::filesystem::rename(WriteScratchFile("next", contents), ScratchPath(name));
    for (std::string line; !(line = server_->ReadLine()).empty();) {
      if (absl::StrContains(line, name)) return line;
    }
    return "";
  }

  static Flags Tls(const Certificate& server, const std::string& more = "--streams=1") {
    return {"--tls-cert=" + server.cert, "--tls-key=" + server.key, more};
  }

  const Certificate authority_ = MakeAuthority("authority");
  const Certificate own_ = MakeCertificate("server", authority_);
  const std::string trusting_ = "-cacert=" + authority_.cert;
  const std::string tokens_ =
      "--tokens=" +
      WriteScratchFile("tokens", absl::StrCat("compute ", kComputeToken, "\nwrite ", kWriteToken, "\n"))
          .string();
};

TEST_F(SecurityTest, ANewCertificateIsTakenUpAndABrokenOneIsNot) {
  Launch(Tls(own_));
  EXPECT_THAT(Grpcurl({trusting_}), Succeeds());
  EXPECT_THAT(Grpcurl({"-plaintext", "-connect-timeout=0.3"}), Complains());

  const Certificate other = MakeAuthority("other");
  const Certificate renewed = MakeCertificate("renewed", other);
  EXPECT_THAT(Change("server.crt", ReadFile(renewed.cert)), HasSubstr("the key does not belong"));
  EXPECT_THAT(Grpcurl({trusting_}), Succeeds());
  EXPECT_THAT(Change("server.key", ReadFile(renewed.key)), HasSubstr("reloaded"));
  EXPECT_THAT(Grpcurl({"-cacert=" + other.cert}), Succeeds());
  EXPECT_THAT(Grpcurl({trusting_}), Complains("unknown authority"));
  EXPECT_THAT(Change("server.crt", ReadFile(renewed.cert).substr(0, 200)), HasSubstr("cut short"));
  EXPECT_THAT(Grpcurl({"-cacert=" + other.cert}), Succeeds());
}

TEST_F(SecurityTest, MutualTlsTakesOnlyTheCurrentAuthoritysClients) {
  const Certificate other = MakeAuthority("other");
  const auto as = [&](const Certificate& client) {
    return Grpcurl({trusting_, "-cert=" + client.cert, "-key=" + client.key});
  };
  const Certificate known = MakeCertificate("known", authority_);
  const Certificate stranger = MakeCertificate("stranger", other);
  Launch(Tls(own_, "--tls-client-ca=" + WriteScratchFile("clients.crt", ReadFile(authority_.cert)).string()));
  EXPECT_THAT(as(known), Succeeds());
  EXPECT_THAT(as(stranger), Complains());
  EXPECT_THAT(Grpcurl({trusting_}), Complains());
  EXPECT_THAT(Change("clients.crt", ReadFile(other.cert)), HasSubstr("reloaded"));
  EXPECT_THAT(as(stranger), Succeeds());
  EXPECT_THAT(as(known), Complains());
}

TEST_F(SecurityTest, EveryServiceNeedsAToken) {
  Launch(Tls(own_, tokens_));
  const std::string may_reflect = absl::StrCat("-reflect-header=authorization: Bearer ", kComputeToken);
  EXPECT_THAT(Grpcurl({trusting_}, "list"), Complains("needs a token"));
  for (const char* method :
       {"gemmd.v1.MatmulService/Matmul", "gemmd.v1.MatmulService/MatmulStream",
        "gemmd.v1.MatmulService/PutTensor", "gemmd.v1.MatmulService/ListTensors",
        "inference.GRPCInferenceService/ModelInfer", "inference.GRPCInferenceService/ServerLive",
        "grpc.health.v1.Health/Check", "grpc.health.v1.Health/Watch"}) {
    EXPECT_THAT(Grpcurl({trusting_, may_reflect}, method), Complains("Unauthenticated")) << method;
  }
  EXPECT_THAT(Grpcurl({trusting_, may_reflect, "-rpc-header=authorization: Bearer write-0123456789abcdeg"}),
              Complains("does not know that token"));
  EXPECT_THAT(HttpGet("/metrics"),
              HasSubstr(R"(gemmd_requests_total{code="UNAUTHENTICATED",method="Any"} )"));
  EXPECT_THAT(HttpGet("/readyz"), HasSubstr(" 200 "));
}

TEST_F(SecurityTest, OnlyTheWriteRoleStoresFetchesAndDeletes) {
  Launch({tokens_});
  const auto call = [&](const char* token, const std::string& method, const std::string& json) {
    return Grpcurl({"-plaintext", Bearer(token), "-d=" + json}, "gemmd.v1.MatmulService/" + method);
  };
  const std::string put = R"({"name": "w", "tensor": {"shape": [1], "values": [21]}})";
  const std::string named = R"({"tensor": {"name": "w"}})";
  EXPECT_THAT(call(kComputeToken, "PutTensor", put), Complains("PermissionDenied"));
  EXPECT_THAT(call(kComputeToken, "MatmulStream", R"({"put": )" + put + "}").output,
              HasSubstr("need the write role"));
  EXPECT_THAT(call(kComputeToken, "ListTensors", "{}"), FieldsAre(0, Not(HasSubstr("digest"))));
  EXPECT_THAT(call(kWriteToken, "PutTensor", put), Succeeds());
  EXPECT_THAT(call(kComputeToken, "Matmul",
                   R"({"a": {"tensor": {"shape": [1], "values": [2]}}, "b": {"stored": {"name": "w"}}})"),
              FieldsAre(0, HasSubstr("42")));
  const std::string keep =
      R"({"a": {"stored": {"name": "w"}}, "b": {"stored": {"name": "w"}}, "keep": {"name": "k"}})";
  EXPECT_THAT(call(kComputeToken, "Matmul", keep), Complains("PermissionDenied"));
  EXPECT_THAT(call(kComputeToken, "MatmulStream",
                   R"({"bundle": {"requests": [{"matmul": {"earlier": [)" + keep + "]}}]}}")
                  .output,
              HasSubstr("need the write role"));
  EXPECT_THAT(call(kWriteToken, "Matmul", keep), FieldsAre(0, HasSubstr("digest")));
  for (const char* method : {"GetTensor", "DeleteTensor"}) {
    EXPECT_THAT(call(kComputeToken, method, named), Complains("PermissionDenied"));
    EXPECT_THAT(call(kWriteToken, method, named), Succeeds());
  }
}

TEST_F(SecurityTest, ATokenIsCheckedBeforeAnyMessageAndRevokedOnOpenStreams) {
  Launch({tokens_});
  grpc::ClientContext silent;
  EXPECT_EQ(Stub()->MatmulStream(&silent)->Finish().error_code(), grpc::StatusCode::UNAUTHENTICATED);

  grpc::ClientContext context;
  context.AddMetadata("authorization", absl::StrCat("Bearer ", kComputeToken));
  const auto stream = Stub()->MatmulStream(&context);
  const auto request = Parse<v1::MatmulStreamRequest>("matmul { " + Doubling(1) + " }");
  v1::MatmulStreamResponse response;
  EXPECT_THAT(Change("tokens", "write short-secret"),
              AllOf(HasSubstr("stay in use"), Not(HasSubstr("short-secret"))));
  EXPECT_TRUE(stream->Write(request) && stream->Read(&response) && response.has_matmul());
  // As Notepad saves it.
  EXPECT_THAT(
      Change("tokens", absl::StrCat("\xEF\xBB\xBF# staff\r\n\r\n Write\t", kWriteToken, " # ci \r\n")),
      HasSubstr("reloaded"));
  stream->Write(request);
  while (stream->Read(&response)) EXPECT_TRUE(response.has_error());
  EXPECT_EQ(stream->Finish().error_code(), grpc::StatusCode::UNAUTHENTICATED);
  EXPECT_THAT(Grpcurl({"-plaintext", Bearer(kWriteToken)}), Succeeds());
}

TEST_F(SecurityTest, ARevokedTokenCannotFinishAnUpload) {
  Launch({tokens_});
  std::array<grpc::ClientContext, 2> contexts;
  for (grpc::ClientContext& context : contexts)
    context.AddMetadata("authorization", absl::StrCat("Bearer ", kWriteToken));
  const std::string header = "name: 'w' tensor { dtype: DATA_TYPE_INT8 shape: 1 }";
  v1::PutTensorResponse stored;
  const auto stream = Stub()->MatmulStream(&contexts[0]);
  const auto put = Stub()->PutTensor(&contexts[1], &stored);
  ASSERT_TRUE(stream->Write(Parse<v1::MatmulStreamRequest>("more: true put { " + header + " }")));
  ASSERT_TRUE(put->Write(Parse<v1::PutTensorRequest>(header)));
  ASSERT_TRUE(Eventually(
      [&] { return absl::StrContains(HttpGet("/metrics"), R"(used_bytes{budget="store"} 2048)"); }));
  EXPECT_THAT(Change("tokens", absl::StrCat("compute ", kComputeToken)), HasSubstr("reloaded"));

  v1::MatmulStreamResponse response;
  EXPECT_TRUE(stream->Write(Parse<v1::MatmulStreamRequest>("put { tensor { data: 'x' } }")) &&
              stream->Read(&response));
  EXPECT_THAT(wire::Decode(response.error()), Fails(StatusCode::kUnauthenticated, "token"));
  put->WriteLast(Parse<v1::PutTensorRequest>("tensor { data: 'x' }"), {});
  EXPECT_EQ(put->Finish().error_code(), grpc::StatusCode::UNAUTHENTICATED);
  EXPECT_THAT(HttpGet("/metrics"), HasSubstr("\ngemmd_stored_tensors 0\n"));
}

TEST_F(SecurityTest, ItDoesNotStartExposedOrOnBadFiles) {
  const auto start = [](Flags flags) {
    flags.insert(flags.begin(),
                 {"gemmd", "--device=tpu"});  // Which is noticed next, so nothing ever listens.
    return RunProgram(flags);
  };
  const auto with_tokens = [&](const std::string& text) {
    return start({"--tokens=" + WriteScratchFile("bad", text).string()});
  };
  const std::string everywhere = "--listen=0.0.0.0:0";
  const Flags tls = Tls(own_, everywhere);
  EXPECT_THAT(start({everywhere}), Complains("anyone could use it; add --tls-cert"));
  EXPECT_THAT(start(tls), Complains("anyone could use it; add --tokens or --tls-client-ca"));
  EXPECT_THAT(start({everywhere, tokens_, "--insecure"}), Complains("tokens would travel in plain text"));
  EXPECT_THAT(start({tls[0], tls[1], everywhere, tokens_}), Complains("unknown device"));
  EXPECT_THAT(start({tls[0]}), Complains("--tls-cert requires --tls-key"));
  EXPECT_THAT(start(Tls({own_.cert, authority_.key})), Complains("the key does not belong"));
  EXPECT_THAT(start(Tls({own_.key, own_.cert})), Complains("no certificate in PEM form"));
  EXPECT_THAT(start(Tls(own_, "--tls-client-ca=" + own_.key)), Complains("no certificate in PEM form"));
  EXPECT_THAT(start({"--tokens=missing"}), Complains("cannot read \"missing\""));
  EXPECT_THAT(start({"--tokens", ""}), Complains("cannot read \"\""));
  EXPECT_THAT(with_tokens("# nobody\n"), Complains("holds no tokens"));
  EXPECT_THAT(with_tokens(kWriteToken), Complains("line 1 must be"));
  EXPECT_THAT(with_tokens(std::string("\xFF\xFEw\0r\0", 6)), Complains("UTF-16"));
  EXPECT_THAT(with_tokens(absl::StrCat("write ", kWriteToken, "\ncompute ", kWriteToken)),
              Complains("another role"));
}

TEST_F(SecurityTest, ANameIsNeverAPath) {
  Start({});
  const std::string existing = SamplePath("plain.npy");
  const std::string fresh = ScratchPath("fresh.npy");
  EXPECT_THAT(Matmul("a { stored { name: '" + existing + "' } } b { stored { name: '" + existing + "' } }"),
              Fails(StatusCode::kNotFound, "no tensor is stored"));
  EXPECT_THAT(Matmul("kernel: '" + existing + "' " + Doubling(1)), IsInvalid("unknown kernel"));
  EXPECT_THAT(Grpcurl({"-plaintext", R"(-d={"name": ")" + existing + R"("})"},
                      "inference.GRPCInferenceService/ModelMetadata"),
              Complains("NotFound"));
  EXPECT_THAT(client().Put(Numbers(kF32, {1}, {1}), {.name = fresh}), IsOk());
  EXPECT_FALSE(std::filesystem::exists(fresh));
}

// Each product has ragged edges, padding or nothing to sum, where a kernel might leave a buffer as it found
// it.
TEST_F(SecurityTest, PooledMemoryShowsNothingOfAnEarlierCaller) {
  Start({"--streams=1"});
  const auto stain = [&] {
    for (const int64_t size : {60, 128, 300}) {
      const Tensor secret = Numbers(kF32, {size, size}, std::vector<double>(size * size, std::nan("")));
      ASSERT_THAT(client().Linear(secret, secret), IsOk());
      ASSERT_THAT(client().Delete(client().Put(secret).value()), IsOk());
    }
  };
  for (const int64_t k : {0, 1, 37}) {
    for (const TensorSpec& weight : {TensorSpec{kF32, {67, k}}, TensorSpec{kBf16, {67, k}},
                                     TensorSpec{kFp8, {67, k}}, Int4Spec(67, k)}) {
      const Tensor host = RandomTensor(weight, 1);
      stain();
      const StoredTensor stored = client().Put(host).value();
      EXPECT_EQ(client().Get(stored, kF64).value().Values(), Dequantize(host));
      for (const int64_t rows : {1, 19, 131}) {
        stain();
        const Tensor zeros = Numbers(kBf16, {rows, k}, std::vector<double>(rows * k));
        EXPECT_THAT(client().Linear(zeros, stored).value().tensor.Values(), testing::Each(0))
            << weight.ToString();
      }
    }
  }
}

}  // namespace
}  // namespace gemmd
