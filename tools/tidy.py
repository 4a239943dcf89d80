"""Runs clang-tidy on C++ and CUDA files, and through them on their headers.

The build's own commands are for GCC and nvcc, and leave optional files out, so every file gets one set of
flags from here instead.

Nearly all of a file's time goes to the libraries' headers, so a folder's C++ files are first checked joined
into one. If that finds anything, which may only be two files' private names clashing, it is split in halves.
"""

import itertools
import os
import subprocess
import sys
import tempfile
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
    f"-isystem{ROOT}/build/release/tests/fuzz",
    f"-isystem{ENV}/include",
    f"-isystem{CUDA}/include",
    f"-isystem{CUDA}/include/cccl",
    "-DNDEBUG",
    '-DGEMMD_VERSION=""',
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


def tidy(path: str) -> str:
    """Returns the file's findings."""
    flags = FLAGS + CUDA_FLAGS if path.endswith(".cu") else FLAGS
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", path, "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return (result.stdout or result.stderr or f"clang-tidy failed on {path}") if result.returncode else ""


def joined_text(paths: list[str]) -> str:
    """The files one after another. A second copy of an include or a using-declaration would be a finding."""
    seen, lines = set(), []
    for line in itertools.chain.from_iterable(Path(path).read_text().splitlines() for path in paths):
        if line not in seen:
            lines.append(line)
        if line.startswith(("#include", "using ")) and line.endswith((">", '"', ";")):
            seen.add(line)
    return "\n".join(lines)


def check(paths: list[str]) -> bool:
    """Returns whether the files are clean, after printing the findings of those that are not."""
    if len(paths) == 1:
        print(findings := tidy(paths[0]), end="", flush=True)
        return not findings
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        print(joined_text(paths), file=joined, flush=True)
        if not tidy(joined.name):
            return True
    half = len(paths) // 2
    return check(paths[:half]) & check(paths[half:])


def main() -> int:
    groups: dict[Path, list[str]] = {}
    for path in sys.argv[1:]:
        groups.setdefault(Path(path).parent if path.endswith(".cc") else Path(path), []).append(path)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(check, sorted(groups.values(), key=len, reverse=True)))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
