// Commits the bug that its argument names, to show that a sanitized build reports it.
#include <climits>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "kernels/device/buffer_pool.h"

namespace gemmd {
namespace {

void UseAfterFree() {
  std::vector<int> numbers(1);
  int& first = numbers.front();
  numbers.resize(100);
  ++first;
}

// Within the slack of a pooled buffer.
void OverrunPooledBuffer() {
  const std::unique_ptr<Device> device = OpenCpuDevice();
  BufferPool pool(*device, Memory::kDevice, 0);
  const Buffer buffer = pool.Take(100).value();
  device->CreateStream().value()->Zero(buffer.get(), 101).IgnoreError();
}

void Leak() {
  std::jthread([] { new std::string(100, 'x'); }).join();  // The thread takes its stale pointers with it.
}

void Overflow() {
  int largest = INT_MAX;
  ++largest;
}

// A lock that is shared orders nothing.
void Race() {
  absl::Mutex mutex;
  int count = 0;
  const auto add = [&] {
    const absl::ReaderMutexLock lock(mutex);
    ++count;
  };
  const std::jthread one(add);
  const std::jthread other(add);
}

}  // namespace
}  // namespace gemmd

int main(int argc, char** argv) {
  const std::map<std::string, std::function<void()>> bugs = {{"heap-use-after-free", gemmd::UseAfterFree},
                                                             {"use-after-poison", gemmd::OverrunPooledBuffer},
                                                             {"memory leaks", gemmd::Leak},
                                                             {"signed integer overflow", gemmd::Overflow},
                                                             {"data race", gemmd::Race}};
  bugs.at(argv[argc - 1])();
}
