"""Humming, with the tile, stages and stream-K that its own heuristics choose for the shape.

They leave programmatic dependent launch off on Hopper. `humming_overlapped` turns it on.
"""

from collections.abc import Iterator
from functools import partial

import torch
from humming.forward import humming_forward
from humming.layer import HummingLayer
from humming.tune import get_heuristics_config

from contender import Contender, Weights
from workload import GROUP_SIZE, Workload


def contenders(workload: Workload) -> Iterator[Contender]:
    _, m, n, k = workload.problem
    with torch.device("cuda"):
        layer = HummingLayer(
            shape_n=n,
            shape_k=k,
            weight_config={"dtype": "uint4", "group_size": GROUP_SIZE},
            input_config={"dtype": "float8e4m3" if workload.is_fp8 else "bfloat16"},
            torch_dtype=torch.bfloat16,
        )
    pairs = workload.codes[:, 0::2] | workload.codes[:, 1::2] << 4
    layer.load_from_tensors({"weight": pairs.view(torch.int32), "weight_scale": workload.scales})
    layer.transform()
    tuning = get_heuristics_config(layer.humming_config, shape_m=m)
    row_scales = torch.ones(m, 1, device="cuda") if workload.is_fp8 else None
    result = torch.empty(m, n, dtype=torch.bfloat16, device="cuda")

    def launch(weights: Weights, overlapped: bool) -> torch.Tensor:
        humming_forward(
            layer.humming_config,
            inputs=workload.activations,
            input_scale=row_scales,
            outputs=result,
            locks=layer.locks,
            compute_config={"gemm_type": "dense"},
            tuning_config=tuning | {"use_pdl": overlapped},
            **weights,
        )
        return result

    weights = dict(layer.named_parameters())
    yield Contender("humming", weights, {str(tuning): partial(launch, overlapped=False)})
    yield Contender("humming_overlapped", weights, {str(tuning): partial(launch, overlapped=True)})
