"""The model that the Python server and Triton both serve."""

import math
from pathlib import Path

import torch


class Layer:
    """x @ W.T for a square BF16 weight, which stays on the GPU if there is one."""

    def __init__(self, weight_path: Path) -> None:
        values = torch.frombuffer(bytearray(weight_path.read_bytes()), dtype=torch.bfloat16)
        self.width = math.isqrt(len(values))
        self._weight = values.view(self.width, self.width).to("cuda" if torch.cuda.is_available() else "cpu")
        # The first product of each size loads its kernel.
        for rows in (1, 2, 4, 8, 16, 32, 64, 128, 512, 4096) if self._weight.is_cuda else (1,):
            self(torch.zeros(rows, self.width, dtype=torch.bfloat16))

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        """From host memory to host memory."""
        return torch.nn.functional.linear(x.to(self._weight.device), self._weight).cpu()
