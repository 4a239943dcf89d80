// A server in a process group of its own, on a loopback port.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace gemmd::bench {

// It is stopped on destruction, or when the thread that started it ends.
class ServerProcess {
 public:
  // Runs `command`, which may start with NAME=VALUE words, with --listen=127.0.0.1:PORT added if it
  // `listens`. It does not wait.
  static absl::StatusOr<std::shared_ptr<ServerProcess>> Start(std::vector<std::string> command,
                                                              std::filesystem::path log, bool listens = true);
  ServerProcess(pid_t id, uint16_t port, std::filesystem::path log)
      : id_(id), port_(port), log_(std::move(log)) {}
  ~ServerProcess();
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;

  std::string address() const;
  // Waits for the port to open. An error ends with the last of the log.
  absl::Status AwaitListening() const;

  bool Ended() const;

  // So far, with that of its living child processes.
  absl::Duration CpuTime() const;
  absl::Status ForgetPeakMemory() const;
  // A line of /proc/PID/status: "VmRSS" is the resident memory, and "VmHWM" its peak.
  absl::StatusOr<int64_t> MemoryBytes(std::string_view field) const;

 private:
  const pid_t id_;
  const uint16_t port_;
  const std::filesystem::path log_;
};

}  // namespace gemmd::bench
