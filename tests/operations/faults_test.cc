// What the server does when its device fails it, and when it is told to stop.
#include <csignal>
#include <future>

#include "client/cpp/channel.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "proto/status.h"
#include "tests/end_to_end/fixture.h"
#include "tests/end_to_end/messages.h"

namespace gemmd {
namespace {

using grpc::health::v1::Health;
using grpc::health::v1::HealthCheckResponse;
using testing::AllOf;
using testing::FieldsAre;

std::string Waiting(double seconds) {
  return absl::StrCat("kernel: 'wait' alpha: ", seconds, " ", Doubling(1));
}

class FaultsTest : public ServerTest {
 protected:
  void SetUp() override {}

  void StartFaulty(const std::vector<std::string>& flags) {
    Start(flags, {"gemmd-faulty"});
    health_ = Health::NewStub(OpenChannel(address_));
    watch_ = health_->Watch(&watching_, {});
    EXPECT_EQ(NextHealth(), HealthCheckResponse::SERVING);
  }

  HealthCheckResponse::ServingStatus NextHealth() {
    HealthCheckResponse response;
    return watch_->Read(&response) ? response.status() : HealthCheckResponse::UNKNOWN;
  }

  // Returns once the server has accepted the request.
  std::future<absl::Status> Begin(const std::string& request) {
    std::future<absl::Status> status = std::async(std::launch::async, [=, this] { return Matmul(request); });
    EXPECT_TRUE(Eventually([&] { return Info().queue_used_bytes() > 0; }));
    return status;
  }

  std::unique_ptr<Health::Stub> health_;
  grpc::ClientContext watching_;
  std::unique_ptr<grpc::ClientReader<HealthCheckResponse>> watch_;
};

TEST_F(FaultsTest, APoisonedContextTurnsHealthOffAndEndsTheProcess) {
  StartFaulty({});
  ExpectStillServing();
  EXPECT_THAT(Matmul("kernel: 'fault' " + Doubling(1)),
              Fails(StatusCode::kUnavailable, "illegal memory access"));
  EXPECT_EQ(NextHealth(), HealthCheckResponse::NOT_SERVING);
  EXPECT_THAT(HttpGet("/livez"), testing::Not(HasSubstr(" 200 ")));
  EXPECT_THAT(Matmul(Doubling(1)), Fails(StatusCode::kUnavailable, ""));
  EXPECT_THAT(server_->Wait(),
              FieldsAre(1, AllOf(HasSubstr("the device is lost"), HasSubstr("illegal memory access"))));
}

TEST_F(FaultsTest, AHungKernelTurnsHealthOffAndEndsTheProcess) {
  StartFaulty({"--hang-seconds=1"});
  EXPECT_THAT(Matmul(Waiting(0.3)), IsOk());
  std::future<absl::Status> hung = Begin(Waiting(20));
  EXPECT_EQ(NextHealth(), HealthCheckResponse::NOT_SERVING);
  EXPECT_THAT(server_->Wait(),
              FieldsAre(1, HasSubstr("a kernel has run for 1s without ending (--hang-seconds)")));
  EXPECT_THAT(hung.get(), Fails(StatusCode::kUnavailable, ""));
}

TEST_F(FaultsTest, AKernelThatHangsWhileStoppingStillEndsTheProcess) {
  StartFaulty({"--hang-seconds=1.5", "--drain-seconds=0"});
  std::future<absl::Status> hung = Begin(Waiting(20));
  server_->Signal(SIGTERM);
  EXPECT_THAT(server_->Wait(),
              FieldsAre(1, AllOf(HasSubstr("(--drain-seconds)"), HasSubstr("(--hang-seconds)"))));
  EXPECT_FALSE(hung.get().ok());
}

TEST_F(FaultsTest, RunningOutOfMemoryFailsOnlyThatRequestAndSaysWhatIsInUse) {
  Start({"--store-bytes=250TiB"});
  const StoredTensor kept = client().Put(RandomTensor({kF32, {512, 512}}, 1), {.name = "kept"}).value();
  const Tensor column = RandomTensor({kF32, {512}}, 2);
  const Tensor before = client().Matmul(kept, column).value().tensor;

  grpc::ClientContext context;
  const auto stream = Stub()->MatmulStream(&context);
  v1::MatmulStreamResponse response;
  for (const std::string& request :
       {"matmul { " + OuterProduct(6'000'000) + " }",
        std::string(
            "more: true put { name: 'huge' tensor { dtype: DATA_TYPE_INT8 shape: 144000000000000 } }")}) {
    ASSERT_TRUE(stream->Write(Parse<v1::MatmulStreamRequest>(request)) && stream->Read(&response));
    EXPECT_THAT(wire::Decode(response.error()),
                AllOf(Fails(StatusCode::kResourceExhausted, "allocating 131 TiB"),
                      Fails(StatusCode::kResourceExhausted, "stored tensors take 1 MiB")));
  }
  EXPECT_EQ(client().Matmul(kept, column).value().tensor, before);
  EXPECT_EQ(Info().store_used_bytes(), kMiB);
  EXPECT_THAT(HttpGet("/readyz"), HasSubstr(" 200 "));
}

TEST_F(FaultsTest, SigtermTurnsReadinessOffAndServesOnUntilTheDelayOrASecondSignal) {
  StartFaulty({"--drain-delay-seconds=100"});
  EXPECT_THAT(HttpGet("/readyz"), HasSubstr(" 200 "));
  server_->Signal(SIGTERM);
  EXPECT_EQ(NextHealth(), HealthCheckResponse::NOT_SERVING);
  EXPECT_THAT(HttpGet("/readyz"), HasSubstr(" 503 "));
  EXPECT_THAT(HttpGet("/livez"), HasSubstr(" 200 "));
  EXPECT_THAT(HttpGet("/metrics"), HasSubstr("\ngemmd_ready 0\n"));
  ExpectStillServing();

  std::future<absl::Status> accepted = Begin(Waiting(1));
  server_->Signal(SIGTERM);
  EXPECT_TRUE(Eventually([&] { return absl::IsUnavailable(Matmul(Doubling(1))); }));
  EXPECT_THAT(accepted.get(), IsOk());
  EXPECT_THAT(server_->Wait(), FieldsAre(0, "gemmd: stopping\n"));
}

TEST_F(FaultsTest, TheDelayEndsByItself) {
  Start({"--drain-delay-seconds=0.5"});
  const absl::Time start = absl::Now();
  server_->Signal(SIGTERM);
  EXPECT_EQ(server_->Wait().exit_code, 0);
  EXPECT_GE(absl::Now() - start, absl::Seconds(0.5));
}

TEST_F(FaultsTest, AnAgedStreamEndsAfterItsAnswers) {
  StartFaulty({"--connection-age-seconds=0.3"});
  grpc::ClientContext context;
  const auto stream = Stub()->MatmulStream(&context);
  ASSERT_TRUE(stream->Write(Parse<v1::MatmulStreamRequest>("id: 7 matmul { " + Waiting(1) + " }")));
  v1::MatmulStreamResponse response;
  EXPECT_TRUE(stream->Read(&response) && response.id() == 7 && response.has_matmul());
  EXPECT_FALSE(stream->Read(&response));
  EXPECT_THAT(wire::FromGrpc(stream->Finish()), Fails(StatusCode::kUnavailable, "age limit"));
  EXPECT_EQ(NextHealth(), HealthCheckResponse::UNKNOWN);
  ExpectStillServing();
}

}  // namespace
}  // namespace gemmd
