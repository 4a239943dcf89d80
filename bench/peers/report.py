"""Writes measurements as text, and in gemmd-bench's CSV format."""

from pathlib import Path

from contender import Contender
from workload import ACTIVATION_DTYPES, Problem

LINE = "{:<6} {:>6} {:>7} {:>7}  {:<22} {:<9} {:>10}  {}"


class Report:
    """Holds no open file, so it can be passed to another process. One process adds rows at a time."""

    def __init__(self, csv: Path) -> None:
        self._csv = csv
        csv.write_text("suite,m,n,k,dtype,precision,implementation,microseconds,error\n")
        print(LINE.format("suite", "M", "N", "K", "implementation", "precision", "us", "error"), flush=True)

    def add(self, problem: Problem, contender: Contender, microseconds: float, error: float) -> None:
        name, precision = contender.implementation, contender.precision
        figures = f"{microseconds:.2f}", f"{error:.1e}"
        print(LINE.format(*problem, name, precision, *figures), flush=True)
        with self._csv.open("a") as csv:
            print(*problem, ACTIVATION_DTYPES[problem.suite], precision, name, *figures, sep=",", file=csv)
