"""PyTorch's INT4 kernel (tinygemm), in its widest packing. It has no tuning, and takes only BF16."""

from collections.abc import Iterator

import torch

from contender import Contender, Weights
from workload import GROUP_SIZE, Workload

INNER_K_TILES = 8


def contenders(workload: Workload) -> Iterator[Contender]:
    if workload.is_fp8:
        return
    pairs = workload.codes[:, 0::2] << 4 | workload.codes[:, 1::2]
    scales = workload.scales.T
    weights = {
        "codes": torch._convert_weight_to_int4pack(pairs, INNER_K_TILES),
        # There is no symmetric form: each scale has an offset beside it.
        "scales": torch.stack([scales, torch.zeros_like(scales)], dim=-1).contiguous(),
    }

    def launch(weights: Weights) -> torch.Tensor:
        return torch._weight_int4pack_mm(
            workload.activations, weights["codes"], GROUP_SIZE, weights["scales"]
        )

    yield Contender("torch_int4", weights, {"tinygemm": launch})
