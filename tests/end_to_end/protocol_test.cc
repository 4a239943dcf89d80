// The server through the generated stub, with messages that our client would never send.
#include <csignal>
#include <map>

#include "client/cpp/channel.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "proto/status.h"
#include "tests/end_to_end/fixture.h"
#include "tests/end_to_end/messages.h"

namespace gemmd {
namespace {

class ProtocolTest : public ServerTest {
 protected:
  // Sends all the messages, and returns each id's last response.
  std::map<uint64_t, v1::MatmulStreamResponse> Converse(const std::vector<std::string>& messages) {
    const auto stream = Stub()->MatmulStream(&context_);
    for (const std::string& message : messages)
      EXPECT_TRUE(stream->Write(Parse<v1::MatmulStreamRequest>(message)));
    stream->WritesDone();
    std::map<uint64_t, v1::MatmulStreamResponse> responses;
    for (v1::MatmulStreamResponse response; stream->Read(&response);) {
      if (!response.has_bundle()) responses[response.id()] = response;
      for (const v1::BundledResponse& bundled : response.bundle().responses())
        bundled_[bundled.id()] = bundled;
    }
    EXPECT_THAT(wire::FromGrpc(stream->Finish()), IsOk());
    return responses;
  }

  grpc::ClientContext context_;
  std::map<uint64_t, v1::BundledResponse> bundled_;
};

TEST_F(ProtocolTest, BadRequestsGetTheirCauseAndTheServerCarriesOn) {
  const std::string b = " b { tensor { shape: [2, 1] values: [1, 2] } }";
  const auto with_a = [&](const std::string& tensor, const std::string& more = "") {
    return Matmul("a { tensor { " + tensor + " } }" + b + more);
  };
  EXPECT_THAT(Matmul(b), IsInvalid("a: it needs either tensor or stored"));
  EXPECT_THAT(Matmul("a { stored { name: 'nobody' } }" + b),
              Fails(StatusCode::kNotFound, "a: no tensor is stored as \"nobody\""));
  EXPECT_THAT(with_a("shape: [3] values: [1, 2, 3]"), IsInvalid("a has 3 columns but b has 2 rows"));
  EXPECT_THAT(with_a("dtype: 2 shape: [4294967296, 4294967296]"),
              IsInvalid("a: shape [4294967296, 4294967296] overflows"));
  EXPECT_THAT(with_a("dtype: 2 shape: [1000000000000, 2] data: 'abc'"), IsInvalid("a: data has 3 bytes"));
  EXPECT_THAT(with_a("dtype: 2 shape: [2] data: '123456789'"),
              IsInvalid("data has 9 bytes, but float32[2] needs 8"));
  EXPECT_THAT(with_a("dtype: 99 shape: [2]"), IsInvalid("a: dtype is the unknown type 99"));
  EXPECT_THAT(with_a("shape: [2] data: '12345678'"), IsInvalid("a: dtype is not set"));
  EXPECT_THAT(with_a("dtype: 9 shape: [2] data: '1' quantization { block_rows: 1 }"),
              IsInvalid("scales has 0 bytes"));
  EXPECT_THAT(with_a("shape: [2] values: [1, 2] data: 'x'"), IsInvalid("values cannot be combined"));
  EXPECT_THAT(with_a("shape: [2] values: [1, 2]", " activation: 42"), IsInvalid("unknown activation 42"));
  EXPECT_THAT(with_a("shape: [2] values: [1, 2]", " kernel: 'fastest'"),
              IsInvalid("unknown kernel \"fastest\""));
  EXPECT_THAT(
      Matmul(OuterProduct(32768)),
      Fails(StatusCode::kResourceExhausted, "would take 4 GiB, and one message holds 64 MiB; MatmulStream"));
  EXPECT_TRUE(MemoryComesBack());
  ExpectStillServing();
}

TEST_F(ProtocolTest, AStreamCarriesPutsChunksAndAStatusForEachRequest) {
  const std::string w = " b { stored { name: 'w' } } ";
  const auto responses = Converse({
      "id: 1 more: true put { name: 'w' tensor { dtype: DATA_TYPE_INT8 shape: [2] data: '\\2' } }",
      "id: 1 put { tensor { data: '\\3' } }",
      "id: 2 more: true matmul { a { tensor { dtype: DATA_TYPE_INT8 shape: [2] data: '\\4' } }" + w + "}",
      "id: 2 matmul { a { tensor { data: '\\5' } } }",
      "id: 3 more: true matmul { a { tensor { dtype: DATA_TYPE_INT8 shape: [3] } }" + w + "}",
      "id: 3 matmul { a { tensor { data: 'abc' } } }",
      "id: 4 more: true put { name: 'interrupted' tensor { dtype: DATA_TYPE_INT8 shape: [2] } }",
      "id: 5 matmul { a { tensor { shape: [2] values: [1, 10] } }" + w + "}",
      "id: 6",
      "id: 7 more: true put { name: 'unfinished' tensor { dtype: DATA_TYPE_INT8 shape: [2] } }",
  });
  EXPECT_EQ(responses.at(1).put().tensor().name(), "w");
  EXPECT_EQ(responses.at(2).matmul().result().data(), std::string("\27\0\0\0", 4));
  EXPECT_THAT(wire::Decode(responses.at(3).error()), IsInvalid("a has 3 columns"));
  EXPECT_THAT(wire::Decode(responses.at(4).error()),
              IsInvalid("another id came before the last chunk of request 4"));
  EXPECT_THAT(responses.at(5).matmul().result().values(), ElementsAre(32));
  EXPECT_THAT(wire::Decode(responses.at(6).error()), IsInvalid("either matmul or put"));
  EXPECT_THAT(wire::Decode(responses.at(7).error()), IsInvalid("the stream ended"));
  EXPECT_EQ(client().List()->size(), 1);
}

TEST_F(ProtocolTest, AStreamPipelinesMoreRequestsThanItHoldsAtOnce) {
  std::vector<std::string> messages(600);
  for (int id = 0; id < 600; ++id) {
    messages[id] = absl::StrCat("id: ", id, " matmul { ", Doubling(id), " }");
  }
  const auto responses = Converse(messages);
  EXPECT_EQ(responses.size(), 600);
  for (const auto& [id, response] : responses)
    EXPECT_THAT(response.matmul().result().values(), ElementsAre(2 * id));
}

TEST_F(ProtocolTest, BundledRequestsAreAnsweredInBundlesUnlessTheyNeedChunks) {
  const auto bundle = [](int first, int count, const std::string& more = "") {
    std::string text = absl::StrCat("id: ", first, " bundle { ", more);
    for (int id = first; id < first + count; ++id)
      absl::StrAppend(&text, " requests { id: ", id, " matmul { ", Doubling(id), " } }");
    return text + " }";
  };
  const auto alone = Converse(
      {bundle(100, 256),
       bundle(356, 200, "requests { id: 1 } requests { id: 2 matmul { " + OuterProduct(600) + " } }"),
       bundle(1000, 257), "id: 3 matmul { " + Doubling(3) + " }"});
  EXPECT_EQ(bundled_.size(), 457);
  for (int id = 100; id < 556; ++id)
    EXPECT_THAT(bundled_[id].matmul().result().values(), ElementsAre(2 * id));
  EXPECT_THAT(wire::Decode(bundled_[1].error()), IsInvalid("a: it needs either tensor or stored"));
  EXPECT_FALSE(alone.at(2).matmul().result().data().empty());
  EXPECT_THAT(alone.at(3).matmul().result().values(), ElementsAre(6));
  EXPECT_THAT(wire::Decode(alone.at(1000).error()), IsInvalid("256 requests at most, not 257"));
}

TEST_F(ProtocolTest, OneRequestOnAStreamCanBeWithdrawnOrTimeOut) {
  // Each of its 65,536 matrices is a slice, so it lasts long enough on any device.
  const std::string ones = "dtype: DATA_TYPE_FLOAT32 data: '" + std::string(4L * 65536 * 4, '0') + "' } } ";
  const std::string slow =
      "a { tensor { shape: [65536, 1, 4, 1] " + ones +
      "b { tensor { shape: [2, 1, 2] values: [1, 2, 3, 4] } } out_dtype: DATA_TYPE_FLOAT16";
  const auto responses = Converse({
      "id: 1 matmul { " + slow + " }",
      "id: 1 cancel {}",
      "id: 2 more: true put { name: 'w' tensor { dtype: DATA_TYPE_INT8 shape: [2] } }",
      "id: 9 cancel {}",
      "id: 2 cancel {}",
      "id: 3 matmul { timeout_seconds: 1e-9 " + Doubling(3) + " }",
      "id: 4 matmul { timeout_seconds: 100 " + Doubling(4) + " }",
      "id: 5 matmul { timeout_seconds: nan " + Doubling(5) + " }",
  });
  EXPECT_EQ(responses.size(), 5);
  EXPECT_THAT(wire::Decode(responses.at(1).error()), Fails(StatusCode::kCancelled, "cancelled"));
  EXPECT_THAT(wire::Decode(responses.at(2).error()), Fails(StatusCode::kCancelled, "cancelled"));
  EXPECT_THAT(wire::Decode(responses.at(3).error()), Fails(StatusCode::kDeadlineExceeded, "deadline"));
  EXPECT_THAT(responses.at(4).matmul().result().values(), ElementsAre(8));
  EXPECT_THAT(wire::Decode(responses.at(5).error()), IsInvalid("timeout_seconds is nan"));
  EXPECT_TRUE(MemoryComesBack());
}

TEST_F(ProtocolTest, HealthWatchersHearWhenTheServerStops) {
  using grpc::health::v1::HealthCheckResponse;
  const auto stub = grpc::health::v1::Health::NewStub(OpenChannel(address_));
  HealthCheckResponse response;
  const auto check = [&](const std::string& service) {
    grpc::ClientContext context;
    const auto request = Parse<grpc::health::v1::HealthCheckRequest>("service: '" + service + "'");
    return stub->Check(&context, request, &response).error_code();
  };
  EXPECT_EQ(check("nobody"), grpc::StatusCode::NOT_FOUND);
  EXPECT_EQ(check("gemmd.v1.MatmulService"), grpc::StatusCode::OK);
  EXPECT_EQ(response.status(), HealthCheckResponse::SERVING);

  grpc::ClientContext leaving;
  const auto left = stub->Watch(&leaving, {});
  EXPECT_TRUE(left->Read(&response));
  leaving.TryCancel();
  const auto watch = stub->Watch(&context_, {});
  EXPECT_TRUE(watch->Read(&response) && response.status() == HealthCheckResponse::SERVING);
  server_->Signal(SIGTERM);
  EXPECT_TRUE(watch->Read(&response) && response.status() == HealthCheckResponse::NOT_SERVING);
  EXPECT_FALSE(watch->Read(&response));
  EXPECT_EQ(server_->Wait().exit_code, 0);
}

TEST_F(ProtocolTest, AnAbandonedOrStalledUploadLeavesNothing) {
  Start({"--stall-seconds=0.5"});
  for (bool cancel : {true, false}) {
    grpc::ClientContext context;
    v1::PutTensorResponse response;
    const auto writer = Stub()->PutTensor(&context, &response);
    ASSERT_TRUE(writer->Write(
        Parse<v1::PutTensorRequest>("name: 'half' tensor { dtype: 2 shape: [1000, 1000] data: '1234' }")));
    ASSERT_TRUE(Eventually([&] { return Info().store_used_bytes() > 0; }));
    if (cancel) context.TryCancel();
    EXPECT_TRUE(MemoryComesBack());
    EXPECT_EQ(writer->Finish().error_code(), grpc::StatusCode::CANCELLED);
  }
}

TEST_F(ProtocolTest, AReaderThatStallsIsBoundedAndThenCancelled) {
  Start({"--stall-seconds=1", "--queue-bytes=64MiB"});
  const auto stream = Stub()->MatmulStream(&context_);
  const auto request = Parse<v1::MatmulStreamRequest>("matmul { " + OuterProduct(1024) + " }");
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(stream->Write(request));
  ASSERT_TRUE(Eventually([&] { return Info().queue_used_bytes() > 32 * kMiB; }));
  EXPECT_LE(Info().queue_used_bytes(), 64 * kMiB);
  EXPECT_TRUE(MemoryComesBack());
  ExpectStillServing();
}

TEST_F(ProtocolTest, SigtermAnswersAnOpenStreamAndThenClosesIt) {
  const auto stream = Stub()->MatmulStream(&context_);
  ASSERT_TRUE(stream->Write(Parse<v1::MatmulStreamRequest>(
      "more: true put { name: 'w' tensor { dtype: DATA_TYPE_INT8 shape: 1 } }")));
  ASSERT_TRUE(Eventually([&] { return Info().store_used_bytes() > 0; }));
  server_->Signal(SIGTERM);
  ASSERT_TRUE(Eventually([&] { return !client().Info().ok(); }));
  ASSERT_TRUE(stream->Write(Parse<v1::MatmulStreamRequest>("put { tensor { data: 'x' } }")));
  v1::MatmulStreamResponse response;
  EXPECT_TRUE(stream->Read(&response) && response.has_put());
  EXPECT_FALSE(stream->Read(&response));
  EXPECT_THAT(wire::FromGrpc(stream->Finish()), Fails(StatusCode::kUnavailable, "stopping"));
  EXPECT_EQ(server_->Wait().exit_code, 0);
}

}  // namespace
}  // namespace gemmd
