"""Moves a PyTorch model's linear layers to the server. Usage: python torch_model.py HOST:PORT"""

import sys

import torch

import gemmd.torch

model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 10))
x = torch.randn(8, 256)

with gemmd.Client(sys.argv[1]) as client, torch.inference_mode():
    expected = model(x)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, torch.nn.Linear):
            model.set_submodule(name, gemmd.torch.Linear.from_linear(client, layer))
    torch.testing.assert_close(model(x), expected)
    print(model)
