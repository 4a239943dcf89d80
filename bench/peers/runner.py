"""Compiles the peers' kernels on every core, then times each peer alone.

All of it happens in child processes, so a peer that crashes or spoils its CUDA context stops no other.
"""

import importlib
import logging
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import ModuleType

from contender import Contender
from report import Report
from timer import ColdWeights
from workload import Problem, Workload

PEERS = ("gemlite", "humming", "torch_int4")  # The slowest to compile goes first.
WRONG_ERROR = 0.1  # Rounding weights to FP8, or partial sums to BF16, stays under this.

log = logging.getLogger("peers")


@dataclass(frozen=True)
class Runner:
    problems: list[Problem]
    prefixes: tuple[str, ...]  # Of the implementations to time.
    report: Report

    def run(self) -> bool:
        """Returns whether every peer gave a right result for every problem."""
        peers = [
            peer
            for peer in PEERS
            if any(peer.startswith(prefix) or prefix.startswith(peer) for prefix in self.prefixes)
        ]
        # This only fills the peers' caches on disk. Whatever fails here fails again below, and is named.
        with _processes(len(os.sched_getaffinity(0))) as pool:
            for peer in peers:
                for problem in self.problems:
                    pool.submit(self._compile, peer, problem)
        log.debug("compiled")
        finished = 0
        for peer in peers:
            with _naming_failure(peer), _processes(1) as pool:
                finished += pool.submit(self._time, peer).result()
        return finished == len(peers)

    def _contenders(self, module: ModuleType, workload: Workload) -> list[Contender]:
        return [each for each in module.contenders(workload) if each.implementation.startswith(self.prefixes)]

    def _compile(self, peer: str, problem: Problem) -> None:
        for contender in self._contenders(_load(peer), Workload(problem)):
            for launch in contender.variants.values():
                with suppress(Exception):
                    launch(contender.weights)

    def _time(self, peer: str) -> bool:
        module = _load(peer)
        finished = 0
        for problem in self.problems:
            with _naming_failure(f"{peer} on {problem}"):
                workload = Workload(problem)
                for contender in self._contenders(module, workload):
                    self.report.add(problem, contender, *_fastest(contender, workload))
                finished += 1
        return finished == len(self.problems)


def _fastest(contender: Contender, workload: Workload) -> tuple[float, float]:
    """Returns the microseconds and the error of the fastest variant that is right."""
    weights = ColdWeights(contender.weights)
    figures = []
    for description, launch in contender.variants.items():
        with _naming_failure(f"{contender.implementation} ({description}) on {workload.problem}"):
            microseconds, result = weights.time(launch)
            error = workload.error(result)
            log.debug("%.2f us, error %.1e: %s", microseconds, error, description)
            if not error < WRONG_ERROR:
                raise ArithmeticError(f"its error is {error:.1e}")
            figures.append((microseconds, error))
    if not figures:
        raise RuntimeError("no variant gave a right result")
    return min(figures)


def _load(peer: str) -> ModuleType:
    return importlib.import_module(f"{peer}_contenders")


def _processes(count: int) -> ProcessPoolExecutor:
    # Forking saves importing PyTorch again. It is safe because the parent never touches CUDA.
    return ProcessPoolExecutor(count, multiprocessing.get_context("fork"))


@contextmanager
def _naming_failure(subject: str) -> Iterator[None]:
    try:
        yield
    except Exception as failure:
        log.warning("%s failed: %r", subject, failure, exc_info=log.isEnabledFor(logging.DEBUG))
