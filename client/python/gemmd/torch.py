"""A stand-in for `torch.nn.Linear` whose weight lives on a gemmd server."""

from __future__ import annotations

from typing import Any, NoReturn

import torch
from typing_extensions import Unpack

from gemmd import Client, LinearOptions, StoredTensor
from gemmd._error import invalid


class Linear(torch.nn.Module):
    """`client.linear(input, weight, bias, **options)`, in the input's type unless `out_dtype` is given.

    It is for inference only: it has no parameters, and a backward pass through it is an error.
    """

    def __init__(
        self,
        client: Client,
        weight: StoredTensor,
        bias: StoredTensor | None = None,
        **options: Unpack[LinearOptions],
    ) -> None:
        super().__init__()
        if not isinstance(client, Client):
            raise invalid(f"client must be a gemmd.Client, not {type(client).__name__}")
        if not isinstance(weight, StoredTensor) or len(weight.shape) != 2:
            raise invalid("weight must be a stored matrix, from client.put or client.tensor")
        self.out_features, self.in_features = weight.shape
        self.client = client
        self.weight = weight
        self.bias = bias or weight.bias
        self.options = options

    @classmethod
    def from_linear(
        cls,
        client: Client,
        linear: torch.nn.Linear,
        name: str | None = None,
        *,
        store_as: Any = None,
        group_size: int | None = None,
        **options: Unpack[LinearOptions],
    ) -> Linear:
        """Uploads a layer's weight as `client.put` does, and its bias unchanged, as `name + ".bias"`."""
        weight = client.put(linear.weight, name, store_as=store_as, group_size=group_size)
        bias = None if linear.bias is None else client.put(linear.bias, name and f"{name}.bias")
        return cls(client, weight, bias, **options)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        options: LinearOptions = {
            "out_dtype": input.dtype if input.dtype in _RESULT_TYPES else None,
            **self.options,
        }
        output: torch.Tensor = self.client.linear(input, self.weight, self.bias, **options).array
        if input.requires_grad and torch.is_grad_enabled():
            output = _NoGradient.apply(output, input)  # type: ignore[no-untyped-call]
        return output

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}, weight={self.weight.name!r} ({self.weight.dtype})"


_RESULT_TYPES = (torch.float64, torch.float32, torch.float16, torch.bfloat16)


class _NoGradient(torch.autograd.Function):
    """Keeps the output in the graph, or earlier layers would silently train on part of their gradient."""

    @staticmethod
    def forward(ctx: Any, output: torch.Tensor, input: torch.Tensor) -> torch.Tensor:
        return output.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> NoReturn:
        raise RuntimeError("gemmd.torch.Linear is for inference only, and has no backward pass")
