"""Runs the layers from cut_layers.py on two servers, such as a GPU's and the CPU's, and compares them.

It needs only the Python client, and exits with 1 if they differ by more than their error bounds allow.
"""

import argparse
import sys

import numpy as np
from ml_dtypes import bfloat16

import gemmd

# The weight's type, the input's, whether the server quantizes the input, and the documented error bound.
SCHEMES = {
    "FP32": ("float32", np.float32, False, 5e-6),
    "FP32 on BF16": ("bfloat16", np.float32, False, 5e-6),
    "BF16": ("bfloat16", bfloat16, False, 1e-4),
    "W4A16": ("int4", bfloat16, False, 3e-3),
    "W4A8": ("int4", np.float32, True, 5e-4),
}
ROWS = (1, 16, 256)


def compare(clients, name, weight, inputs):
    """Yields whether each product agrees."""
    for scheme, (store_as, input_type, quantize, bound) in SCHEMES.items():
        stored = {client: client.put(weight, store_as=store_as) for client in clients}
        same_weight = np.array_equal(*(client.get(handle) for client, handle in stored.items()))
        for rows in ROWS:
            x = inputs[-rows:].astype(input_type)
            tested, reference = (
                client.linear(x, handle, out_dtype="float32", quantize_activations=quantize)
                for client, handle in stored.items()
            )
            # By row, since the first token's activations are large enough to hide all the others.
            distance = np.linalg.norm(tested.array - reference.array, axis=1)
            difference = (distance / np.linalg.norm(reference.array, axis=1)).max()
            agrees = same_weight and difference <= 2 * bound  # Each device may be off by the bound.
            verdict = "ok" if agrees else "DIFFERS" if same_weight else "STORED ANOTHER WEIGHT"
            shape = "x".join(map(str, (rows, *weight.shape)))
            print(f"{name:30}{shape:>14}  {scheme:13}{tested.kernel:14}{difference:8.1e}  {verdict}")
            yield agrees


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("layers", metavar="LAYERS.npz")
parser.add_argument("servers", metavar="HOST:PORT", nargs=2, help="the one to test, and then the reference")
arguments = parser.parse_args()

with gemmd.Client(arguments.servers[0]) as first, gemmd.Client(arguments.servers[1]) as second:
    print(
        f"{first.info().device_name} against {second.info().device_name}: the worst row's relative difference"
    )
    arrays, outcomes = np.load(arguments.layers), []
    for name in (key.removesuffix(".input") for key in arrays if key.endswith(".input")):
        outcomes += compare(
            (first, second), name, arrays[f"{name}.weight"].view(bfloat16), arrays[f"{name}.input"]
        )
print(f"{sum(outcomes)} passed, {len(outcomes) - sum(outcomes)} failed")
sys.exit(not (outcomes and all(outcomes)))
