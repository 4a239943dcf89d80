#include "tests/end_to_end/fixture.h"

#include <re2/re2.h>

#include "client/cpp/channel.h"
#include "proto/status.h"
#include "tests/end_to_end/messages.h"

namespace gemmd {

void ServerTest::Start(const std::vector<std::string>& flags, const std::vector<std::string>& program) {
  ASSERT_NO_FATAL_FAILURE(Launch(flags, program));
  client_ = std::make_unique<Client>(Client::Connect(address_, {.timeout = absl::Minutes(2)}).value());
}

void ServerTest::Launch(const std::vector<std::string>& flags, const std::vector<std::string>& program) {
  std::vector<std::string> command = program;
  command.insert(command.end(), {"--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"});
  command.insert(command.end(), flags.begin(), flags.end());
  server_ = std::make_unique<Process>(command);
  for (std::string output; !RE2::PartialMatch(output, R"(on (\S+), with metrics at http://(\S+)/metrics)",
                                              &address_, &metrics_address_);) {
    const std::string line = server_->ReadLine();
    ASSERT_FALSE(line.empty()) << "gemmd did not start: " << output;
    output += line;
  }
}

std::unique_ptr<v1::MatmulService::Stub> ServerTest::Stub() const {
  return v1::MatmulService::NewStub(OpenChannel(address_));
}

absl::Status ServerTest::Matmul(const std::string& request) const {
  grpc::ClientContext context;
  v1::MatmulResponse response;
  return wire::FromGrpc(Stub()->Matmul(&context, Parse<v1::MatmulRequest>(request), &response));
}

std::string ServerTest::HttpGet(const std::string& path) const {
  return RunProgram({"bash", "-c",
                     R"(exec 3<>"/dev/tcp/${0/://}" && printf 'GET %s HTTP/1.0\r\n\r\n' "$1" >&3 && cat <&3)",
                     metrics_address_, path})
      .output;
}

bool ServerTest::Eventually(const std::function<bool()>& condition) {
  for (const absl::Time limit = absl::Now() + absl::Seconds(10); absl::Now() < limit;
       absl::SleepFor(absl::Milliseconds(2))) {
    if (condition()) return true;
  }
  return false;
}

bool ServerTest::MemoryComesBack() const {
  return Eventually([&] {
    const v1::GetServerInfoResponse info = Info();
    return info.store_used_bytes() == 0 && info.queue_used_bytes() == 0;
  });
}

void ServerTest::ExpectStillServing() const {
  EXPECT_THAT(client().Matmul(Numbers(kF32, {2}, {1, 2}), Numbers(kF32, {2}, {3, 4})).value().tensor.Values(),
              ElementsAre(11));
}

}  // namespace gemmd
