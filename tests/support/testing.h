// What most tests need.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <ostream>
#include <string>

#include "absl/strings/match.h"
#include "kernels/device/device.h"
#include "tensor/product.h"
#include "tensor/random.h"
#include "tensor/reference.h"
#include "tensor/tensor.h"

namespace gemmd {

using absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr DType kF64 = DType::kFloat64;
constexpr DType kF32 = DType::kFloat32;
constexpr DType kF16 = DType::kFloat16;
constexpr DType kBf16 = DType::kBFloat16;
constexpr DType kFp8 = DType::kFloat8E4M3;
constexpr DType kInt8 = DType::kInt8;
constexpr DType kInt4 = DType::kInt4;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// These match a Status or a StatusOr.
MATCHER(IsOk, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).ok();
}
MATCHER_P2(Fails, code, cause, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).code() == code && absl::StrContains(StatusOf(arg).message(), cause);
}
inline auto IsInvalid(const std::string& cause) { return Fails(StatusCode::kInvalidArgument, cause); }

inline void PrintTo(const Tensor& tensor, std::ostream* out) { *out << tensor.spec().ToString(); }
inline void PrintTo(const TensorSpec& spec, std::ostream* out) { *out << spec.ToString(); }

inline TensorSpec Int4Spec(int64_t n, int64_t k, int64_t group = 128, bool zero_points = false,
                           bool act_order = false, DType scales = kBf16) {
  return {kInt4, {n, k}, QuantSpec{scales, 1, group, zero_points, act_order}};
}

Tensor Numbers(DType dtype, const Shape& shape, const std::vector<double>& values);

// `tensor` with one part replaced.
Tensor With(const Tensor& tensor, Part part, const absl::Cord& bytes);

// Shared by all tests. Null if `choice` is "cuda" and the machine has no GPU.
Device* TestDevice(const std::string& choice);

// For suites that run on each device. Those on a missing GPU are skipped.
class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (TestDevice(GetParam()) == nullptr) GTEST_SKIP() << "no GPU";
  }
  static Device& device() { return *TestDevice(GetParam()); }
};
#define INSTANTIATE_ON_EACH_DEVICE(suite)                             \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values("cpu", "cuda"), \
                           [](const auto& test) { return test.param; })

std::filesystem::path SamplePath(const std::string& name);
// In a folder that is removed when the program ends.
std::filesystem::path ScratchPath(const std::string& name);
std::string ReadFile(const std::filesystem::path& path);
std::filesystem::path WriteScratchFile(const std::string& name, std::string_view bytes);

}  // namespace gemmd
