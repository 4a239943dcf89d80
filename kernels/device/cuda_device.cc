// A GPU through the CUDA runtime, which loads the driver only when first called.
#include <algorithm>
#include <array>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/device/cuda_status.h"
#include "kernels/device/device.h"
#include "tensor/text.h"

namespace gemmd {
namespace {

constexpr int kOldestComputeCapability = 80;

using StreamHandle = std::unique_ptr<CUstream_st, decltype([](cudaStream_t s) { cudaStreamDestroy(s); })>;
using EventHandle = std::unique_ptr<CUevent_st, decltype([](cudaEvent_t e) { cudaEventDestroy(e); })>;

class CudaStream final : public Stream {
 public:
  CudaStream(int ordinal, StreamHandle stream) : ordinal_(ordinal), stream_(std::move(stream)) {}

  absl::Status Copy(void* to, const void* from, int64_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    return CudaStatus(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, ForLaunch()), "copying");
  }

  absl::Status Zero(void* device, int64_t bytes) override {
    return CudaStatus(cudaMemsetAsync(device, 0, bytes, ForLaunch()), "clearing memory");
  }

  absl::Status Synchronize() override {
    return CudaStatus(cudaStreamSynchronize(ForLaunch()), "running on the GPU");
  }

  absl::Status Mark(int index) override {
    cudaStream_t stream = ForLaunch();
    if (marks_[index] == nullptr) {
      cudaEvent_t event = nullptr;
      ABSL_RETURN_IF_ERROR(CudaStatus(cudaEventCreate(&event), "creating an event"));
      marks_[index].reset(event);
    }
    return CudaStatus(cudaEventRecord(marks_[index].get(), stream), "recording an event");
  }

  absl::StatusOr<absl::Duration> Between(int first_mark, int second_mark) override {
    float milliseconds = 0;
    ABSL_RETURN_IF_ERROR(
        CudaStatus(cudaEventElapsedTime(&milliseconds, marks_[first_mark].get(), marks_[second_mark].get()),
                   "reading events"));
    return absl::Milliseconds(milliseconds);
  }

  CUstream_st* ForLaunch() override {
    cudaSetDevice(ordinal_);  // A failure shows in the call that follows.
    return stream_.get();
  }

 private:
  int ordinal_;
  StreamHandle stream_;
  std::array<EventHandle, kMarks> marks_;
};

// Other processes may be using the GPU too, so a refusal says what is free.
absl::Status AllocationStatus(cudaError_t error, std::string_view doing) {
  size_t free = 0;
  size_t total = 0;
  if (error != cudaErrorMemoryAllocation || cudaMemGetInfo(&free, &total) != cudaSuccess)
    return CudaStatus(error, doing);
  return CudaStatus(
      error, absl::StrCat(doing, ", which has ", HumanBytes(free), " of ", HumanBytes(total), " free"));
}

class CudaDevice final : public Device {
 public:
  CudaDevice(int ordinal, DeviceInfo info, bool has_pool)
      : ordinal_(ordinal), info_(std::move(info)), has_pool_(has_pool) {}

  const DeviceInfo& info() const override { return info_; }

  absl::StatusOr<Buffer> Allocate(Memory memory, int64_t bytes) override {
    ABSL_RETURN_IF_ERROR(MakeCurrent());
    const size_t size = std::max<int64_t>(bytes, 1);
    void* data = nullptr;
    const bool pinned = memory == Memory::kPinned;
    const std::string doing =
        absl::StrCat("allocating ", HumanBytes(bytes), pinned ? " pinned" : " on the GPU");
    if (pinned || !has_pool_) {
      ABSL_RETURN_IF_ERROR(pinned ? CudaStatus(cudaMallocHost(&data, size), doing)
                                  : AllocationStatus(cudaMalloc(&data, size), doing));
      return Buffer(static_cast<std::byte*>(data), [ordinal = ordinal_, pinned](std::byte* owned) {
        cudaSetDevice(ordinal);
        pinned ? cudaFreeHost(owned) : cudaFree(owned);
      });
    }
    // The driver's pool packs buffers closely, where cudaMalloc would round each up to 2 MiB: a fifth more
    // for a 4096×4096 INT4 weight. Nor does freeing wait for other streams' work.
    ABSL_RETURN_IF_ERROR(AllocationStatus(cudaMallocAsync(&data, size, cudaStreamPerThread), doing));
    Buffer buffer(static_cast<std::byte*>(data), [ordinal = ordinal_](std::byte* owned) {
      cudaSetDevice(ordinal);
      cudaFreeAsync(owned, cudaStreamPerThread);
      cudaStreamSynchronize(cudaStreamPerThread);
    });
    ABSL_RETURN_IF_ERROR(CudaStatus(cudaStreamSynchronize(cudaStreamPerThread), doing));
    return buffer;
  }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override { return CreateWithPriority(0); }
  absl::StatusOr<std::unique_ptr<Stream>> CreateUrgentStream() override { return CreateWithPriority(-1); }

 private:
  absl::StatusOr<std::unique_ptr<Stream>> CreateWithPriority(int priority) const {
    ABSL_RETURN_IF_ERROR(MakeCurrent());
    cudaStream_t stream = nullptr;
    ABSL_RETURN_IF_ERROR(CudaStatus(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority),
                                    "creating a stream"));
    return std::make_unique<CudaStream>(ordinal_, StreamHandle(stream));
  }

  absl::Status MakeCurrent() const { return CudaStatus(cudaSetDevice(ordinal_), "selecting the GPU"); }

  int ordinal_;
  DeviceInfo info_;
  bool has_pool_;  // Some virtual GPUs have none.
};

absl::Status Unusable(std::string_view cause) {
  return absl::FailedPreconditionError(absl::StrCat("the GPU cannot be used: ", cause));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(int ordinal) {
  int driver = 0;
  int count = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) return absl::NotFoundError("this machine has no NVIDIA driver");
  const cudaError_t counted = cudaGetDeviceCount(&count);
  if (counted == cudaErrorNoDevice) return absl::NotFoundError("no NVIDIA GPU is visible");
  if (counted == cudaErrorInsufficientDriver) {
    return Unusable(
        absl::StrCat("its driver supports CUDA ", driver / 1000, ", and CUDA 13 needs driver 580"));
  }
  if (counted != cudaSuccess) return Unusable(cudaGetErrorString(counted));
  if (ordinal >= count) return Invalid("there is no cuda:", ordinal, "; GPUs visible: ", count);

  cudaDeviceProp properties{};
  ABSL_RETURN_IF_ERROR(CudaStatus(cudaSetDevice(ordinal), "opening the GPU"));
  ABSL_RETURN_IF_ERROR(CudaStatus(cudaGetDeviceProperties(&properties, ordinal), "querying the GPU"));
  DeviceInfo info{.id = absl::StrCat("cuda:", ordinal),
                  .name = properties.name,
                  .memory_bytes = static_cast<int64_t>(properties.totalGlobalMem),
                  .compute_capability = properties.major * 10 + properties.minor,
                  .processors = properties.multiProcessorCount};
  if (info.compute_capability < kOldestComputeCapability) {
    return Unusable(absl::StrCat(info.name, " is older than Ampere (compute capability 8.0)"));
  }
  return std::make_unique<CudaDevice>(ordinal, std::move(info), properties.memoryPoolsSupported != 0);
}

}  // namespace gemmd
