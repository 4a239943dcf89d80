#include "bench/service/server_process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tensor/portability.h"

namespace gemmd::bench {
namespace {

// Importing PyTorch from a cold disk is slow.
constexpr absl::Duration kStartTimeout = absl::Minutes(3);
constexpr absl::Duration kStopTimeout = absl::Seconds(15);
constexpr size_t kLogTailBytes = 2000;

// Binds or connects a socket to a loopback port, closes it, and returns the port that it had itself.
template <typename Action>
std::optional<uint16_t> TryLoopback(Action action, uint16_t port) {
  sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  const int file = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const bool done = action(file, generic, size) == 0 && getsockname(file, generic, &size) == 0;
  close(file);
  return done ? std::optional(ntohs(address.sin_port)) : std::nullopt;
}

std::string Address(uint16_t port) { return absl::StrCat("127.0.0.1:", port); }

template <typename Condition>
bool PollUntil(absl::Duration timeout, Condition condition) {
  for (const absl::Time limit = absl::Now() + timeout; absl::Now() < limit;
       absl::SleepFor(absl::Milliseconds(10))) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<std::shared_ptr<ServerProcess>> ServerProcess::Start(std::vector<std::string> command,
                                                                    std::filesystem::path log, bool listens) {
  const std::optional<uint16_t> port = TryLoopback(bind, 0);
  if (!port) return absl::ErrnoToStatus(errno, "finding a free port");
  // Experiments in the environment are for the generator, and must not change the servers that it compares.
  command.insert(command.begin(), {"env", "--unset=GRPC_EXPERIMENTS"});
  if (listens) command.push_back("--listen=" + Address(*port));
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });

  const pid_t id = fork();
  if (id < 0) return absl::ErrnoToStatus(errno, "starting a server");
  if (id == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setpgid(0, 0);
    dup2(open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    execvp(arguments[0], arguments.data());
    _exit(127);
  }
  return std::make_shared<ServerProcess>(id, *port, std::move(log));
}

ServerProcess::~ServerProcess() {
  kill(id_, SIGTERM);
  PollUntil(kStopTimeout, [&] { return Ended(); });
  kill(-id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

std::string ServerProcess::address() const { return Address(port_); }

bool ServerProcess::Ended() const {
  siginfo_t info = {};
  return waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

absl::Status ServerProcess::AwaitListening() const {
  if (PollUntil(kStartTimeout, [&] { return Ended() || TryLoopback(connect, port_); }) && !Ended())
    return absl::OkStatus();
  std::string log;
  std::getline(std::ifstream(log_), log, '\0');
  return absl::UnavailableError(absl::StrCat("the server did not start. Its output ended:\n",
                                             log.substr(log.size() - std::min(log.size(), kLogTailBytes))));
}

absl::Duration ServerProcess::CpuTime() const {
  absl::Duration total;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t member = 0;
    clockid_t clock = 0;
    timespec time = {};
    if (absl::SimpleAtoi(entry.path().filename().string(), &member) && getpgid(member) == id_ &&
        clock_getcpuclockid(member, &clock) == 0 && clock_gettime(clock, &time) == 0) {
      total += absl::DurationFromTimespec(time);
    }
  }
  return total;
}

absl::Status ServerProcess::ForgetPeakMemory() const {
  if (std::ofstream(absl::StrCat("/proc/", id_, "/clear_refs")) << 5 << std::flush) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "resetting the server's peak memory");
}

absl::StatusOr<int64_t> ServerProcess::MemoryBytes(std::string_view field) const {
  std::ifstream status(absl::StrCat("/proc/", id_, "/status"));
  int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == absl::StrCat(field, ":") && status >> kibibytes) return kibibytes * kKiB;
  }
  return absl::NotFoundError(absl::StrCat("the system does not report the server's ", field));
}

}  // namespace gemmd::bench
