// Runs a program from PATH, with no shell.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <ostream>
#include <string>
#include <vector>

namespace gemmd {

struct Finished {
  int exit_code;       // -1 if a signal ended it.
  std::string output;  // Standard output and standard error together.
};

inline void PrintTo(const Finished& finished, std::ostream* out) {
  *out << finished.exit_code << ": " << finished.output;
}

// Killed when it is destroyed, or when the test program ends.
class Process {
 public:
  explicit Process(std::vector<std::string> command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // The next line of output; empty at the end.
  std::string ReadLine();
  pid_t id() const { return id_; }
  void Signal(int signal) const;
  Finished Wait();

 private:
  pid_t id_ = 0;
  FILE* output_ = nullptr;
};

inline Finished RunProgram(std::vector<std::string> command) { return Process(std::move(command)).Wait(); }

}  // namespace gemmd
