"""Runs clang-tidy on C++ and CUDA files, and through them on their headers.

The build's own commands are for GCC and nvcc, and leave optional files out, so every file gets one set of
flags from here instead.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENV = ROOT / ".env"
CUDA = ENV / "targets/x86_64-linux"

FLAGS = [
    "-std=c++20",
    "--target=x86_64-conda-linux-gnu",
    f"--gcc-toolchain={ENV}",
    f"--sysroot={ENV}/x86_64-conda-linux-gnu/sysroot",
    f"-I{ROOT}",
    f"-I{ROOT}/client/cpp/include",
    f"-isystem{ROOT}/build/release/proto",
    f"-isystem{ENV}/include",
    f"-isystem{CUDA}/include",
    f"-isystem{CUDA}/include/cccl",
    "-DNDEBUG",
    '-DGEMMD_VERSION=""',
    "-Wthread-safety",
]
CUDA_FLAGS = [
    "-xcuda",
    "--cuda-host-only",
    "--cuda-gpu-arch=sm_90a",
    "-nocudalib",
    f"--cuda-path={CUDA}",
    "-Wno-unknown-cuda-version",
    "-D__CUDACC_VER_MAJOR__=13",
    "-D__CUDACC_VER_MINOR__=0",
    # Any one of CUTLASS's tiles stands for them all.
    "-DGEMMD_CHANNELS=64",
    "-DGEMMD_ROWS=16",
    "-DGEMMD_CLUSTER=1",
    "-DGEMMD_SPLITS_K=0",
]


def tidy(path: str) -> bool:
    """Returns whether the file is clean, after printing its findings if it is not."""
    flags = FLAGS + CUDA_FLAGS if path.endswith(".cu") else FLAGS
    result = subprocess.run(
        ["clang-tidy", "--quiet", path, "--", *flags], capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(tidy, sys.argv[1:]))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
