// Seeded random inputs for property tests.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>

#include "tests/support/testing.h"

namespace gemmd {

struct RandomProduct {
  Operands<Tensor> operands;
  MatmulOptions options;
};

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  // Both ends included.
  int64_t Between(int64_t low, int64_t high);
  bool OneIn(int64_t count) { return Between(1, count) == 1; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }

  // From 0 to `most`, and often tiny or next to a power of two.
  int64_t Extent(int64_t most);
  Shape AnyShape(int64_t most_rank, int64_t most_extent);
  DType WideFloat() { return OneOf({kF64, kF32, kF16, kBf16}); }

  // Any type and quantization that can be multiplied.
  TensorSpec FactorSpec(const Shape& shape);
  Tensor Fill(const TensorSpec& spec) { return RandomTensor(spec, engine_()); }

  // Everything but the transposes.
  MatmulOptions Options(const TensorSpec& a, const TensorSpec& b);
  // Always valid, and small enough for the reference.
  RandomProduct Product();

 private:
  std::mt19937_64 engine_;
};

// Checks `property` on `count` consecutive seeds, starting at GEMMD_TEST_SEED or else 0. Stops at the first
// that fails, and names it.
void ForEachSeed(int count, const std::function<void(Dice&)>& property);

}  // namespace gemmd
