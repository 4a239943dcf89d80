"""Saves the model's largest layers, with the inputs that they get on real text, for compare_devices.py."""

import argparse

import language_model
import numpy as np
import torch

# This block's MLP has the model's most extreme activations.
LAYERS = [language_model.HEAD, *(f"model.layers.11.mlp.{name}_proj" for name in ("gate", "up", "down"))]
TOKENS = 256

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", metavar="LAYERS.npz")
parser.add_argument("--rows", type=int, help="keep only this many rows of each weight, for a smaller file")
arguments = parser.parse_args()

model, arrays = language_model.load(), {}
for name in LAYERS:
    layer = model.get_submodule(name)
    arrays[f"{name}.weight"] = layer.weight[: arguments.rows].bfloat16().view(torch.int16)  # As it was saved.
    layer.register_forward_pre_hook(
        lambda _, inputs, name=name: arrays.update({f"{name}.input": inputs[0][0]})
    )
model(language_model.passage[:, :TOKENS])
np.savez(arguments.output, **{key: array.numpy() for key, array in arrays.items()})
