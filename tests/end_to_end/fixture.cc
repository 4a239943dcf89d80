#include "tests/end_to_end/fixture.h"

#include <re2/re2.h>

namespace gemmd {

void ServerTest::Start(const std::vector<std::string>& flags) {
  std::vector<std::string> command = {"gemmd", "--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"};
  command.insert(command.end(), flags.begin(), flags.end());
  server_ = std::make_unique<Process>(command);
  for (std::string output; !RE2::PartialMatch(output, R"(on (\S+), with metrics at http://(\S+)/metrics)",
                                              &address_, &metrics_address_);) {
    const std::string line = server_->ReadLine();
    ASSERT_FALSE(line.empty()) << "gemmd did not start: " << output;
    output += line;
  }
  client_ = std::make_unique<Client>(Client::Connect(address_, {.timeout = absl::Minutes(2)}).value());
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
