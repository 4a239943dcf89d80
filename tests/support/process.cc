#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <stdexcept>

namespace gemmd {

Process::Process(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("pipe failed");
  id_ = fork();
  if (id_ < 0) throw std::runtime_error("fork failed");
  if (id_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    execvp(arguments[0], arguments.data());
    _exit(127);
  }
  close(ends[1]);
  output_ = fdopen(ends[0], "r");
}

Process::~Process() {
  Signal(SIGKILL);
  if (id_ != 0) waitpid(id_, nullptr, 0);
  fclose(output_);
}

std::string Process::ReadLine() {
  std::string line;
  for (int next = 0; next != '\n' && (next = fgetc(output_)) != EOF;) line.push_back(static_cast<char>(next));
  return line;
}

void Process::Signal(int signal) const {
  if (id_ != 0) kill(id_, signal);
}

Finished Process::Wait() {
  std::string output;
  for (std::string line = ReadLine(); !line.empty(); line = ReadLine()) output += line;
  int status = 0;
  waitpid(id_, &status, 0);
  id_ = 0;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

}  // namespace gemmd
