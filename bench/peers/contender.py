"""What each peer's module offers: `contenders(workload)` yields these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch

# A weight and its scales, in the peer's own layout.
Weights = dict[str, torch.Tensor]
# Queues one product on the current stream and returns its BF16 result.
Launch = Callable[[Weights], torch.Tensor]


@dataclass(frozen=True)
class Contender:
    implementation: str
    weights: Weights
    variants: dict[str, Launch]  # By description. The fastest that is right counts.
    precision: Literal["default", "fast"] = "default"  # Fast may round weight times scale to FP8.
