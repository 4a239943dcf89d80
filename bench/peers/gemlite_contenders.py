"""GemLite, at the best of the configurations that it ships for this GPU and the most similar weights.

It ships none for FP8, or for three of the standard weights. On an H100 at 4096×4096 the shipped ones beat
every candidate of its default autotuner, for FP8 too, so those serve only where nothing is shipped for M.

GemLite has no launch overlap. It splits K with atomic adds, so its time includes clearing the result.
"""

import ast
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import gemlite
import torch
import triton
from gemlite.core import GEMLITE_MATMUL_TYPES_MAPPING, GEMLITE_TRITON_CONFIG_CACHE, GEMLITE_TRITON_MAPPING
from gemlite.triton_kernels import gemm_kernels, gemm_splitK_kernels, gemv_revsplitK_kernels
from gemlite.triton_kernels.utils import get_closest_m

from contender import Contender, Weights
from workload import GROUP_SIZE, ZERO_POINT, Problem, Workload

CANDIDATES = 5  # Each takes about a second to compile, for each problem.
CODES_PER_WORD = 8
# GemLite files its tuning under (M, N, K, group size, codes per word, type).
W4A16_TYPE = 104
UNUSED_TYPE = 0

gemlite.set_kernel_caching(True)  # At M = 1, one launch clears the results of many.


def _kernels(m: int) -> Any:
    """The kernels that the shipped tuning covers at this M."""
    return gemv_revsplitK_kernels if m == 1 else gemm_splitK_kernels if m <= 64 else gemm_kernels


def _nearest_entries(tuning: dict[str, Any], problem: Problem) -> list[Any]:
    distances = {}
    for key in tuning:
        m, n, k, *kind = ast.literal_eval(key)
        if m == get_closest_m(problem.m) and kind == [GROUP_SIZE, CODES_PER_WORD, W4A16_TYPE]:
            distances[key] = abs(math.log(n / problem.n)) + abs(math.log(k / problem.k))
    distinct = {str(tuning[key]): tuning[key] for key in sorted(distances, key=distances.__getitem__)}
    return list(distinct.values())[:CANDIDATES]


def _candidates(kernels: Any, workload: Workload) -> Iterator[triton.Config]:
    _, m, n, k = workload.problem
    arguments = {
        "M": m,
        "N": n,
        "K": k,
        "group_size": GROUP_SIZE,
        "elements_per_sample": CODES_PER_WORD,
        "type_id": UNUSED_TYPE,
        "a_sizeof": workload.activations.itemsize,
        "b_sizeof": 4,
        "use_prehook": False,
    }
    # GemLite's pruner fits the entry filed under these arguments to the shape, or else lists its defaults.
    prune = partial(kernels.kernel_config_pruner, kernels.get_autotune_config(), load_scales_as_block=False)
    tuning = GEMLITE_TRITON_CONFIG_CACHE.get(kernels.MATMUL_TYPE, {})
    entries = _nearest_entries(tuning, workload.problem)
    for entry in entries:
        tuning[str((get_closest_m(m), n, k, GROUP_SIZE, CODES_PER_WORD, UNUSED_TYPE))] = entry
        yield from prune(arguments)
    if not entries:
        yield from prune(arguments)


def contenders(workload: Workload) -> Iterator[Contender]:
    _, m, n, k = workload.problem
    input_dtype = gemlite.DType.FP8 if workload.is_fp8 else gemlite.DType.BF16
    layer = gemlite.GemLiteLinear(4, GROUP_SIZE, k, n, input_dtype, output_dtype=gemlite.DType.BF16)
    layer.pack(workload.codes, workload.scales, zeros=ZERO_POINT)
    kernels = _kernels(m)
    autotuner = GEMLITE_TRITON_MAPPING[kernels.MATMUL_TYPE].kernel[0]

    def launch(weights: Weights, config: triton.Config) -> torch.Tensor:
        autotuner.configs = [config]  # With one choice, Triton does not tune.
        return gemlite.forward_functional(
            workload.activations,
            None,
            [weights["codes"], weights["scales"], layer.zeros, layer.meta_scale],
            layer.get_meta_args(),
            GEMLITE_MATMUL_TYPES_MAPPING[kernels.MATMUL_TYPE],
        )

    yield Contender(
        "gemlite",
        {"codes": layer.W_q, "scales": layer.scales},
        {str(config): partial(launch, config=config) for config in _candidates(kernels, workload)},
        precision="fast" if workload.is_fp8 else "default",
    )
