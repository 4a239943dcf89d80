"""Random operands, distributed as gemmd-bench's are, and the FP64 product that results are judged by."""

from functools import cached_property
from typing import NamedTuple

import torch

GROUP_SIZE = 128
ZERO_POINT = 8
ACTIVATION_DTYPES = {"w4a8": "float8_e4m3fn", "w4a16": "bfloat16"}


class Problem(NamedTuple):
    suite: str
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return f"{self.suite} {self.m}x{self.n}x{self.k}"


class Workload:
    """On the GPU: `activations` [m][k], uint8 `codes` [n][k] from 0 to 15, and BF16 `scales` [n][group]."""

    def __init__(self, problem: Problem) -> None:
        suite, m, n, k = self.problem = problem
        if k % GROUP_SIZE:
            raise ValueError(f"K is not a multiple of {GROUP_SIZE}")
        torch.manual_seed(0)
        self.is_fp8 = suite == "w4a8"
        self.activations = torch.randn(m, k, device="cuda").to(getattr(torch, ACTIVATION_DTYPES[suite]))
        gaussian = torch.empty(n, k, dtype=torch.float16, device="cuda").normal_(ZERO_POINT, 3)
        self.codes = gaussian.round_().clamp_(0, 15).to(torch.uint8)
        self.scales = torch.empty(n, k // GROUP_SIZE, device="cuda").uniform_(0.01, 0.04).bfloat16()

    def error(self, result: torch.Tensor) -> float:
        """Returns the relative Frobenius error, which is NaN if any element is."""
        return float((result.double() - self._exact).norm() / self._exact.norm())

    @cached_property
    def _exact(self) -> torch.Tensor:
        groups = self.codes.double().unflatten(1, (-1, GROUP_SIZE))
        weight = groups.sub_(ZERO_POINT).mul_(self.scales.unsqueeze(-1)).flatten(1)
        return self.activations.double() @ weight.T
