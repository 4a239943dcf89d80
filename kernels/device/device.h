// The one interface behind which the CPU and a CUDA GPU stand.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

struct CUstream_st;

namespace gemmd {

// Every allocation starts on a multiple of this. Kernel choices may depend on alignment, so a constant one
// keeps them a function of shapes alone.
constexpr int64_t kAlignment = 256;

// Owns memory. Whoever queues work on a buffer must keep it until that work has finished.
using Buffer = std::unique_ptr<std::byte[], std::function<void(std::byte*)>>;

enum class Memory : uint8_t {
  kDevice,  // What kernels read and write.
  kPinned,  // Host memory that the device copies at full speed.
};

struct DeviceInfo {
  std::string id;    // "cpu" or "cuda:0".
  std::string name;  // "NVIDIA H100 80GB HBM3".
  int64_t memory_bytes = 0;
  int compute_capability = 0;  // 90 for Hopper; 0 for the CPU.
  int processors = 0;          // Multiprocessors, or cores.

  bool is_gpu() const { return compute_capability > 0; }
};

// Runs work in order. Used by one thread at a time. Once the device is lost, calls fail with UNAVAILABLE.
class Stream {
 public:
  static constexpr int kMarks = 4;

  virtual ~Stream() = default;

  // Either end may be in any kind of memory.
  virtual absl::Status Copy(void* to, const void* from, int64_t bytes) = 0;
  virtual absl::Status Zero(void* device, int64_t bytes) = 0;
  virtual absl::Status Synchronize() = 0;

  // Notes when the work queued so far ends. Read the marks after Synchronize().
  virtual absl::Status Mark(int index) = 0;
  virtual absl::StatusOr<absl::Duration> Between(int first_mark, int second_mark) = 0;

  // Makes the GPU current on this thread and returns the stream to launch on. Null on the CPU, whose work
  // runs at once on the calling thread.
  virtual CUstream_st* ForLaunch() = 0;
};

// Thread-safe. Must outlive its streams and buffers.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  // RESOURCE_EXHAUSTED if the memory is not there. Slow: requests take theirs from a BufferPool.
  virtual absl::StatusOr<Buffer> Allocate(Memory memory, int64_t bytes) = 0;
  virtual absl::StatusOr<std::unique_ptr<Stream>> CreateStream() = 0;
  // Its kernels take multiprocessors as they come free, ahead of those waiting on other streams.
  virtual absl::StatusOr<std::unique_ptr<Stream>> CreateUrgentStream() { return CreateStream(); }
};

std::unique_ptr<Device> OpenCpuDevice();

// NOT_FOUND if the machine has no NVIDIA GPU or driver; another error if it has one that cannot be used.
absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal);

// `choice` is "auto", "cpu", "cuda" or "cuda:N". "auto" takes the CPU only where there is no GPU at all.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(std::string_view choice);

}  // namespace gemmd
