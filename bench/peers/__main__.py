"""Times the 4-bit kernels from PyPI on the first GPU, by gemmd-bench's method, and checks every result."""

import argparse
import logging
import os
import re
import sys
from pathlib import Path

from report import Report
from runner import PEERS, Runner, log
from workload import ACTIVATION_DTYPES, Problem

# N×K, as in bench/main.cc.
WEIGHTS = [
    (4096, 4096),
    (6144, 4096),
    (28672, 4096),
    (4096, 14336),
    (8192, 8192),
    (8192, 28672),
    (2048, 7168),
]
POSITIVE = "[1-9][0-9]*"


def parse_rows(text: str) -> list[tuple[int, ...]]:
    if not re.fullmatch(f"{POSITIVE}(,{POSITIVE})*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of positive integers")
    return [(int(m), n, k) for n, k in WEIGHTS for m in text.split(",")]


def parse_shapes(text: str) -> list[tuple[int, ...]]:
    for shape in text.split(","):
        if not re.fullmatch("x".join([POSITIVE] * 3), shape):
            raise argparse.ArgumentTypeError(f"{shape!r} is not MxNxK, with each at least 1")
    return [tuple(map(int, shape.split("x"))) for shape in text.split(",")]


def parse_prefixes(text: str) -> tuple[str, ...]:
    for prefix in text.split(","):
        if not any(name.startswith(prefix) for name in (*PEERS, "humming_overlapped")):
            raise argparse.ArgumentTypeError(f"{prefix!r} is none of {', '.join(PEERS)}")
    return tuple(text.split(","))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python bench/peers", description=__doc__)
    parser.add_argument("--suite", choices=ACTIVATION_DTYPES, help="FP8 or BF16 activations (default: both)")
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument(
        "--rows", type=parse_rows, default="1,16,64", help="values of M (default: %(default)s)"
    )
    sizes.add_argument("--shapes", type=parse_shapes, help="MxNxK,... in place of the seven standard weights")
    parser.add_argument("--only", type=parse_prefixes, default=PEERS, help="prefixes of implementations")
    parser.add_argument("--csv", type=Path, default=os.devnull, help="also write the measurements here")
    parser.add_argument("--verbose", action="store_true", help="show every variant's time, and tracebacks")
    flags = parser.parse_args()

    logging.basicConfig(format="[%(relativeCreated)6d ms] %(message)s")
    log.setLevel(logging.DEBUG if flags.verbose else logging.WARNING)
    suites = [flags.suite] if flags.suite else list(ACTIVATION_DTYPES)
    problems = [Problem(suite, *size) for suite in suites for size in flags.shapes or flags.rows]
    try:
        report = Report(flags.csv)
    except OSError as failure:
        parser.error(str(failure))
    return 0 if Runner(problems, flags.only, report).run() else 1


if __name__ == "__main__":
    sys.exit(main())
