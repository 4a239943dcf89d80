// The server through the generated stub, with messages that our client would never send.
#include <google/protobuf/text_format.h>
#include <grpcpp/create_channel.h>

#include <csignal>
#include <map>

#include "gemmd/v1/matmul.grpc.pb.h"
#include "proto/status.h"
#include "tests/end_to_end/fixture.h"

namespace gemmd {
namespace {

template <typename Message>
Message Parse(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

std::string Column(int rows) {
  return absl::StrCat("tensor { dtype: DATA_TYPE_FLOAT32 shape: [", rows, ", 1] data: '",
                      std::string(4L * rows, '0'), "' }");
}
std::string OuterProduct(int size) {
  return absl::StrCat("transpose_b: true a { ", Column(size), " } b { ", Column(size), " }");
}

class ProtocolTest : public ServerTest {
 protected:
  std::unique_ptr<v1::MatmulService::Stub> Stub() const {
    return v1::MatmulService::NewStub(grpc::CreateChannel(address_, grpc::InsecureChannelCredentials()));
  }

  absl::Status Matmul(const std::string& request) const {
    grpc::ClientContext context;
    v1::MatmulResponse response;
    return wire::FromGrpc(Stub()->Matmul(&context, Parse<v1::MatmulRequest>(request), &response));
  }

  // Sends all the messages, and returns each id's last response.
  std::map<uint64_t, v1::MatmulStreamResponse> Converse(const std::vector<std::string>& messages) {
    const auto stream = Stub()->MatmulStream(&context_);
    for (const std::string& message : messages)
      EXPECT_TRUE(stream->Write(Parse<v1::MatmulStreamRequest>(message)));
    stream->WritesDone();
    std::map<uint64_t, v1::MatmulStreamResponse> responses;
    for (v1::MatmulStreamResponse response; stream->Read(&response);) responses[response.id()] = response;
    EXPECT_THAT(wire::FromGrpc(stream->Finish()), IsOk());
    return responses;
  }

  grpc::ClientContext context_;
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
    messages[id] = absl::StrCat("id: ", id, " matmul { a { tensor { shape: 1 values: ", id,
                                " } } b { tensor { shape: 1 values: 2 } } }");
  }
  const auto responses = Converse(messages);
  EXPECT_EQ(responses.size(), 600);
  for (const auto& [id, response] : responses)
    EXPECT_THAT(response.matmul().result().values(), ElementsAre(2 * id));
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
