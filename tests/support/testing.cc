#include "tests/support/testing.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>

#include "absl/cleanup/cleanup.h"

namespace gemmd {

Tensor Numbers(DType dtype, const Shape& shape, const std::vector<double>& values) {
  return Tensor::FromValues(dtype, shape, values).value();
}

Tensor With(const Tensor& tensor, Part part, const absl::Cord& bytes) {
  PerPart<absl::Cord> parts;
  for (Part each : kAllParts) parts[each] = each == part ? bytes : tensor.part(each);
  return Tensor::Create(tensor.spec(), parts).value();
}

Device* TestDevice(const std::string& choice) {
  static std::map<std::string, std::unique_ptr<Device>> devices;
  if (!devices.contains(choice)) {
    absl::StatusOr<std::unique_ptr<Device>> device = OpenDevice(choice);
    devices[choice] = absl::IsNotFound(device.status()) ? nullptr : std::move(device).value();
  }
  return devices[choice].get();
}

std::filesystem::path SamplePath(const std::string& name) {
  const char* folder = std::getenv("GEMMD_TEST_DATA");
  return std::filesystem::path(folder != nullptr ? folder : "tests/tensor/data") / name;
}

std::filesystem::path ScratchPath(const std::string& name) {
  static const std::filesystem::path folder = absl::StrCat(testing::TempDir(), "gemmd-test-", getpid());
  static const absl::Cleanup remove_folder = [] { remove_all(folder); };
  create_directories(folder);
  return folder / name;
}

std::string ReadFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::filesystem::path WriteScratchFile(const std::string& name, std::string_view bytes) {
  std::ofstream(ScratchPath(name), std::ios::binary) << bytes;
  return ScratchPath(name);
}

}  // namespace gemmd
