// The kernel that takes every problem, by lowering it to a BLAS library's plain products.
#pragma once

#include <memory>

#include "kernels/fallback/blas.h"
#include "kernels/kernel.h"

namespace gemmd {

std::unique_ptr<Kernel> MakeFallbackKernel(std::unique_ptr<Blas> blas);

}  // namespace gemmd
