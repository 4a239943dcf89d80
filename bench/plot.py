"""Draws the CSVs of gemmd-bench and bench/peers under the GPU's roofline, with a panel for each suite."""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

GROUP_SIZE = 128
SCALE_BYTES = RESULT_BYTES = 2

# Microseconds, by M and then by the weight's N and K.
Weight = tuple[int, int]
Times = dict[int, dict[Weight, float]]


class Suite(NamedTuple):
    title: str
    activation_bytes: int
    peak_tflops: float
    memory_tbps: float

    def roof_tflops(self, m: float, n: int, k: int) -> float:
        moved = n * k * (0.5 + SCALE_BYTES / GROUP_SIZE) + m * (k * self.activation_bytes + n * RESULT_BYTES)
        return min(self.peak_tflops, 2 * m * n * k / moved * self.memory_tbps)


class Line(NamedTuple):
    label: str
    color: str  # From Okabe and Ito's palette, which survives colour blindness.
    marker: str
    linewidth: float = 1.1


OURS = {
    "default": Line("gemmd", "#d55e00", "o", linewidth=2.2),
    "fast": Line("gemmd, fast", "#e69f00", "D", linewidth=2.2),
}
PEERS = {
    "cutlass": Line("CUTLASS", "#0072b2", "s"),
    "cublaslt_fp8": Line("cuBLASLt FP8", "#56b4e9", "^"),
    "cublaslt_bf16": Line("cuBLASLt BF16", "#999999", "v"),
    "humming": Line("Humming", "#009e73", "P"),
    "humming_overlapped": Line("Humming", "#009e73", "P"),
    "gemlite": Line("GemLite", "#cc79a7", "X"),
    "torch_int4": Line("PyTorch INT4", "#444444", "*"),
}
LINES = list(dict.fromkeys([*OURS.values(), *PEERS.values()]))

STYLE = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gemmd",  # Or the ids in the file are random.
}


def read(paths: Iterable[Path]) -> dict[str, dict[Line, Times]]:
    """Returns each suite's lines. Where a line has several times for one shape, the best counts."""
    suites: dict[str, dict[Line, Times]] = defaultdict(dict)
    for path in paths:
        for row in csv.DictReader(path.read_text().splitlines(), restval=""):
            name = row["implementation"]
            if line := OURS[row["precision"]] if name == "gemmd_overlapped" else PEERS.get(name):
                times = suites[row["suite"]].setdefault(line, {}).setdefault(int(row["m"]), {})
                weight, microseconds = (int(row["n"]), int(row["k"])), float(row["microseconds"])
                times[weight] = min(microseconds, times.get(weight, microseconds))
    return suites


def shared_weights(lines: dict[Line, Times]) -> list[Weight]:
    """Returns the weights that every line has at each of its M, so that all points are comparable."""
    weights = set.intersection(*(set(point) for times in lines.values() for point in times.values()))
    if not weights:
        raise ValueError("no weight was timed by every implementation at each of its M")
    return sorted(weights)


def draw_panel(axes: Axes, suite: Suite, lines: dict[Line, Times]) -> None:
    weights = shared_weights(lines)
    rows = sorted({m for times in lines.values() for m in times})
    steps = [rows[0] * (rows[-1] / rows[0]) ** (i / 60) for i in range(61)]
    roof = [geometric_mean(suite.roof_tflops(m, n, k) for n, k in weights) for m in steps]
    axes.plot(steps, roof, "k--", linewidth=1, label="Roofline")
    for line, times in lines.items():
        own_rows = sorted(times)
        tflops = [geometric_mean(2e-6 * m * n * k / times[m][n, k] for n, k in weights) for m in own_rows]
        axes.plot(own_rows, tflops, **line._asdict(), markersize=4, zorder=2 + line.linewidth)

    axes.set_title(f"{suite.title}\n{suite.memory_tbps:g} TB/s, {suite.peak_tflops:,g} TFLOP/s", fontsize=10)
    axes.set(xscale="log", yscale="log", xlabel=f"M (geometric mean of {len(weights)} weights)")
    axes.xaxis.set_major_locator(LogLocator(base=4))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(color="#e6e6e6")


def draw(panels: list[tuple[Suite, dict[Line, Times]]]) -> Figure:
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    row = figure.subplots(ncols=len(panels), sharey=True, squeeze=False)[0]
    for axes, (suite, lines) in zip(row, panels, strict=True):
        draw_panel(axes, suite, lines)
    row[0].set_ylabel("TFLOP/s")
    handles = {handle.get_label(): handle for axes in row for handle in axes.lines}
    labels = ["Roofline", *(line.label for line in LINES if line.label in handles)]
    figure.legend(
        [handles[label] for label in labels], labels, loc="outside lower center", ncols=5, frameon=False
    )
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True, help="an .svg or .png file")
    parser.add_argument("--memory-tbps", type=float, default=3.35, help="default: an H100's %(default)s")
    parser.add_argument("--fp8-tflops", type=float, default=1979, help="default: an H100's %(default)s")
    parser.add_argument("--bf16-tflops", type=float, default=989, help="default: an H100's %(default)s")
    flags = parser.parse_args()
    suites = {
        "w4a8": Suite("W4A8: INT4 weights, FP8 activations", 1, flags.fp8_tflops, flags.memory_tbps),
        "w4a16": Suite("W4A16: INT4 weights, BF16 activations", 2, flags.bf16_tflops, flags.memory_tbps),
    }
    matplotlib.rcParams.update(STYLE)
    try:
        measured = read(flags.csv)
        panels = [(suite, measured[name]) for name, suite in suites.items() if name in measured]
        if not panels:
            raise ValueError("the files have nothing to plot")
        draw(panels).savefig(flags.output, metadata={"Date": None, "Creator": None})
    except KeyError as missing:
        sys.exit(f"plot.py: not a CSV of gemmd-bench: {missing} is missing or unknown")
    except (OSError, ValueError) as failure:
        sys.exit(f"plot.py: {failure}")


if __name__ == "__main__":
    main()
