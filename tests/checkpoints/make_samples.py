"""Writes the small checkpoints that the C++ tests read. `run.sh --samples` runs it.

Beside each folder NAME is NAME.npy, the weight as the package that wrote the folder reads it.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
import writers
from writers import auto_gptq, autoawq, compressed_tensors, gptqmodel, transformers_fp8

FOLDER = Path(__file__).parents[1] / "tensor/data/checkpoints"
SAMPLES = {
    "packed": lambda to: compressed_tensors(to, 12, 64, "W4A16", group_size=32),
    "packed_asymmetric": lambda to: compressed_tensors(to, 12, 64, "W4A16_ASYM", group_size=32),
    "packed_ragged": lambda to: compressed_tensors(
        to, 5, 27, "W4A16_ASYM", strategy="channel", group_size=None
    ),
    "unpacked": lambda to: compressed_tensors(to, 12, 64, "W4AFP8", group_size=32),
    "int8": lambda to: compressed_tensors(to, 12, 20, "W8A8", torch.float32),
    "fp8_tensor": lambda to: compressed_tensors(to, 12, 20, "FP8"),
    "fp8_row": lambda to: compressed_tensors(to, 12, 20, "FP8_DYNAMIC"),
    "fp8_block": lambda to: transformers_fp8(to, 16, 48, block=(8, 16)),
    "gptq": lambda to: gptqmodel(to, 32, 64, "gptq", act_order=True),
    "gptq_symmetric": lambda to: gptqmodel(to, 32, 64, "gptq", zeros=range(8, 9)),
    "gptq_v2": lambda to: gptqmodel(to, 32, 64, "gptq_v2", act_order=True),
    "auto_gptq": lambda to: auto_gptq(to, 32, 64, act_order=True),
    "awq": lambda to: autoawq(to, 32, 64),
}
# compressed-tensors no longer writes a group index.
OLDER_SAMPLES = {
    "packed_act_order": lambda to: compressed_tensors(
        to, 12, 64, "W4A16_ASYM", group_size=32, actorder="group"
    ),
}


def write(samples, folder):
    for name, writer in samples.items():
        torch.manual_seed(0)
        np.save(folder / f"{name}.npy", writer(folder / name).detach().contiguous().numpy())


def write_all(folder):
    write(SAMPLES, folder)
    environment = os.environ | {"PYTHONPATH": str(writers.OLDER_PACKAGES)}
    subprocess.run([sys.executable, __file__, folder], env=environment, check=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        write(OLDER_SAMPLES, Path(sys.argv[1]))
    else:
        write_all(FOLDER)
