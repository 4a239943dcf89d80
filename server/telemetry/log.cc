#include "server/telemetry/log.h"

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"

namespace gemmd {
namespace {

LogFormat log_format = LogFormat::kText;

std::string Line(absl::LogSeverity severity, std::string_view message) {
  const std::string level = absl::AsciiStrToLower(absl::LogSeverityName(severity));
  if (log_format == LogFormat::kText) {
    return absl::StrCat("gemmd: ", severity == absl::LogSeverity::kInfo ? "" : level + ": ",
                        absl::StrReplaceAll(message, {{"\n", "\\n"}}));
  }
  const nlohmann::ordered_json record = {
      {"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone())},
      {"level", level},
      {"message", message}};
  return record.dump(-1, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace);
}

void Write(absl::LogSeverity severity, std::string_view message) {
  std::cerr << Line(severity, message) + "\n";
}

struct Sink final : absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    // Protobuf logs each string that is not UTF-8. Its caller is told, and must not be able to fill the log.
    if (entry.source_basename() != "wire_format_lite.cc") Write(entry.log_severity(), entry.text_message());
  }
};

}  // namespace

void StartLog(LogFormat format) {
  static absl::NoDestructor<Sink> sink;
  log_format = format;
  absl::InitializeLog();
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kWarning);
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);  // Which comes with its stack.
  absl::AddLogSink(sink.get());
}

void LogEvent(std::string_view message) { Write(absl::LogSeverity::kInfo, message); }

}  // namespace gemmd
