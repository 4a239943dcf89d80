// The metrics port and the log.
#include <csignal>
#include <future>
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "tests/end_to_end/fixture.h"
#include "tests/end_to_end/messages.h"

namespace gemmd {
namespace {

using testing::ContainsRegex;
using testing::Not;

using TelemetryTest = ServerTest;

TEST_F(TelemetryTest, MetricsCountWhatWasDoneAndRepeatNoName) {
  const StoredTensor weight = client().Put(RandomTensor({kF32, {5, 3}}, 1), {.name = "private\"} 1"}).value();
  const std::string kernel = client().Linear(RandomTensor({kF32, {2, 3}}, 2), weight).value().kernel;
  EXPECT_FALSE(client().Delete({"private"}).ok());
  const std::string page = HttpGet("/metrics");
  for (const std::string& line :
       std::vector<std::string>{R"(gemmd_requests_total{code="OK",method="Matmul"} 1)",
                                R"(gemmd_requests_total{code="NOT_FOUND",method="DeleteTensor"} 1)",
                                "gemmd_products_total{kernel=\"" + kernel + "\"} 1",
                                "gemmd_flops_total{kernel=\"" + kernel + "\"} 60",
                                "gemmd_bytes_total{kernel=\"" + kernel + "\"} 124",
                                "gemmd_batch_size_count 1", R"(gemmd_stage_seconds_count{stage="kernel"} 1)",
                                R"(gemmd_budget_used_bytes{budget="store"} 1024)", "gemmd_stored_tensors 1",
                                "gemmd_queue_requests 0", "gemmd_ready 1"}) {
    EXPECT_THAT(page, HasSubstr("\n" + line + "\n"));
  }
  EXPECT_THAT(page, Not(HasSubstr("private")));
  EXPECT_THAT(HttpGet("/"), HasSubstr(" 404 "));
}

TEST_F(TelemetryTest, ABusyDeviceShowsInItsTimeAndInTheQueue) {
  Start({"--streams=1"}, {"gemmd-faulty"});
  const auto wait = [&] { return Matmul("kernel: 'wait' alpha: 1 " + Doubling(1)); };
  std::future<absl::Status> first = std::async(std::launch::async, wait);
  std::future<absl::Status> second = std::async(std::launch::async, wait);
  EXPECT_TRUE(
      Eventually([&] { return absl::StrContains(HttpGet("/metrics"), "\ngemmd_queue_requests 1\n"); }));
  EXPECT_THAT(first.get(), IsOk());
  EXPECT_THAT(second.get(), IsOk());
  EXPECT_THAT(HttpGet("/metrics"), ContainsRegex("\ngemmd_device_busy_seconds_total [2-9]"));
}

TEST_F(TelemetryTest, WithJsonLogsEveryLineIsARecord) {
  const std::string tokens = WriteScratchFile("to\"ken\ns\xff", "write 0123456789abcdef");
  Process server({"gemmd", "--log-format=json", "--listen=127.0.0.1:0", "--metrics-listen=none",
                  "--disable-kernels=a\nb", "--weights=" + SamplePath("model.safetensors").string(),
                  "--tokens=" + tokens});
  std::string log;
  const auto read_until = [&](const char* text) {
    for (std::string line = "?"; !line.empty() && !absl::StrContains(line, text); log += line)
      line = server.ReadLine();
  };
  read_until("is serving");
  std::filesystem::remove(tokens);
  read_until("cannot read");
  server.Signal(SIGTERM);
  log += server.Wait().output;

  std::vector<std::string> records;
  for (const std::string_view line : absl::StrSplit(log, '\n', absl::SkipEmpty())) {
    const nlohmann::json record = nlohmann::json::parse(line);
    EXPECT_THAT(record.at("time").get<std::string>(), ContainsRegex("^20.*T.*Z$"));
    records.push_back(record.at("level").get<std::string>() + " " + record.at("message").get<std::string>());
  }
  EXPECT_THAT(records, testing::IsSupersetOf({HasSubstr("warning no kernel"), HasSubstr("info loaded"),
                                              HasSubstr("info gemmd is serving"),
                                              HasSubstr("warning cannot read"), HasSubstr("info stopping")}));
}

}  // namespace
}  // namespace gemmd
