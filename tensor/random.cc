#include "tensor/random.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "absl/random/gaussian_distribution.h"
#include "tensor/quantize.h"
#include "tensor/scalar.h"

namespace gemmd {

Tensor RandomTensor(const TensorSpec& spec, uint64_t seed) {
  std::mt19937_64 engine(seed);
  absl::gaussian_distribution<double> gaussian;
  const auto integer = [&](double deviation, double limit) {
    return std::clamp(std::rint(gaussian(engine) * deviation), -limit, limit - 1);
  };
  PerPart<std::string> bytes;
  for (Part part : kAllParts) bytes[part].resize(spec.Bytes(part));

  if (spec.dtype == DType::kInt4) {
    const auto nibble = [&] { return static_cast<int>(integer(3, 8)) + kInt4DefaultZero; };
    const int64_t row_bytes = ByteCount(spec.dtype, spec.columns());
    for (int64_t i = 0; char& pair : bytes[Part::kValues]) {
      const int low = nibble();
      const bool past_row = spec.columns() % 2 == 1 && ++i % row_bytes == 0;
      pair = static_cast<char>(low | (past_row ? 0 : nibble()) << 4);
    }
  } else {
    for (int64_t i = 0, count = spec.elements(); i < count; ++i) {
      StoreElement(spec.dtype, bytes[Part::kValues].data(), i,
                   IsFloat(spec.dtype) ? gaussian(engine) : integer(40, 128));
    }
  }

  if (spec.quant) {
    std::uniform_real_distribution<double> magnitude(0.01, 0.04);
    for (int64_t i = 0, count = spec.scale_rows() * spec.scale_columns(); i < count; ++i) {
      const double scale = magnitude(engine);
      StoreElement(spec.quant->scale_dtype, bytes[Part::kScales].data(), i,
                   engine() % 4 == 0 ? -scale : scale);
    }
    for (char& zero : bytes[Part::kZeroPoints]) zero = static_cast<char>(engine() % 16);
    std::vector<int32_t> groups(bytes[Part::kGroupIndex].size() / sizeof(int32_t));
    for (int64_t i = 0; i < std::ssize(groups); ++i)
      groups[i] = static_cast<int32_t>(i / spec.block_columns());
    std::ranges::shuffle(groups, engine);
    std::ranges::copy(groups, reinterpret_cast<int32_t*>(bytes[Part::kGroupIndex].data()));
  }

  PerPart<absl::Cord> parts;
  for (Part part : kAllParts) parts[part] = std::move(bytes[part]);
  return Tensor::Create(spec, std::move(parts)).value();
}

}  // namespace gemmd
