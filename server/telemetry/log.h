// The server's log: one line on standard error for each message, its libraries' included.
#pragma once

#include <cstdint>
#include <string_view>

namespace gemmd {

enum class LogFormat : uint8_t { kText, kJson };

// From here on, LOG(WARNING) and above come out in `format`. Call it once, before any thread logs.
void StartLog(LogFormat format);

// For a step in the server's life. LOG(INFO) is left to the libraries, which say too much there.
void LogEvent(std::string_view message);

}  // namespace gemmd
