"""Times launches as bench/timer.cc does: back to back in a CUDA graph, on weights that are never in L2."""

import statistics
import time

import torch

from contender import Launch, Weights

ROTATION_BYTES = 400 << 20
MOST_COPIES = 2048  # Only weights under 200 KiB reach this, and stay warmer.
FEWEST_COPIES = 8  # Or overlapped launches would read the same copy together.
REPLAYS = 5


class ColdWeights:
    def __init__(self, weights: Weights) -> None:
        size = sum(tensor.nbytes for tensor in weights.values())
        count = min(max(ROTATION_BYTES // size + 1, FEWEST_COPIES), MOST_COPIES)
        self._copies = [{name: tensor.clone() for name, tensor in weights.items()} for _ in range(count)]
        torch.cuda.synchronize()
        time.sleep(0.05)  # Launches that directly follow the release of a large buffer run slower.

    def time(self, launch: Launch) -> tuple[float, torch.Tensor]:
        """Returns the microseconds a launch takes, and what the last timed launch wrote."""
        launch(self._copies[0])  # Loads the kernel's code.
        graph, result = self._capture(launch)
        result.fill_(float("nan"))
        milliseconds = statistics.median(_replay_milliseconds(graph) for _ in range(REPLAYS))
        return 1000 * milliseconds / len(self._copies), result

    def _capture(self, launch: Launch) -> tuple[torch.cuda.CUDAGraph, torch.Tensor]:
        # `torch.cuda.graph` would release cached memory just before the replays.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.capture_begin()
            try:
                for weights in self._copies:
                    result = launch(weights)
            finally:
                graph.capture_end()
        return graph, result


def _replay_milliseconds(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # Python is slow to queue a replay. A short spin on the GPU keeps that delay out of the time.
    torch.cuda._sleep(200_000)
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))
