#include "kernels/device/device.h"

#include "absl/log/log.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "tensor/text.h"

namespace gemmd {

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(std::string_view choice) {
  if (choice == "cpu") return OpenCpuDevice();
  int ordinal = 0;
  if (std::string_view number = choice;
      choice != "auto" && choice != "cuda" &&
      !(absl::ConsumePrefix(&number, "cuda:") && absl::SimpleAtoi(number, &ordinal) && ordinal >= 0)) {
    return Invalid("unknown device ", Quoted(choice), "; use auto, cpu, cuda or cuda:N");
  }
  absl::StatusOr<std::unique_ptr<Device>> gpu = OpenCudaDevice(ordinal);
  if (gpu.ok()) return gpu;
  if (choice == "auto" && absl::IsNotFound(gpu.status())) {
    LOG(WARNING) << "Using the CPU: " << gpu.status().message();
    return OpenCpuDevice();
  }
  return absl::Status(gpu.status().code(),
                      absl::StrCat(gpu.status().message(), "; --device=cpu runs without a GPU"));
}

}  // namespace gemmd
