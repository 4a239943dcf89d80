"""Sees the caller's arrays as NumPy's, and gives results back in their kind, without importing PyTorch."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemmd._error import invalid
from gemmd._results import Result

# NumPy and PyTorch exchange these only as integers of the same size.
_CARRIERS = {"bfloat16": "int16", "float8_e4m3fn": "int8", "float8_e5m2": "int8"}


def view(name: str, value: Any) -> NDArray[Any]:
    """`value` in its own layout and byte order. Only a tensor on another device is copied."""
    value, torch = _unwrap(value), sys.modules.get("torch")
    if value is None:
        raise invalid(f"{name} is None, and must be an array")
    if isinstance(value, str):
        raise invalid(f"{name} is a string; to use a stored tensor, pass client.tensor({value!r})")
    if np.ma.is_masked(value):
        raise invalid(f"{name} has masked elements; say what they stand for with {name}.filled(0)")
    try:
        if torch is None or not isinstance(value, torch.Tensor):
            return np.asarray(value)
        dtype = str(value.dtype).removeprefix("torch.")
        if carrier := _CARRIERS.get(dtype):
            return np.asarray(value.resolve_neg().view(getattr(torch, carrier)).numpy(force=True)).view(dtype)
        return np.asarray(value.numpy(force=True))
    except (TypeError, ValueError, RuntimeError) as error:
        raise invalid(f"{name} cannot be read as a dense array: {error}") from error


def deliver(array: NDArray[Any] | None, dtype: Any, *operands: Any) -> Any:
    """`array` itself, unless an operand or `dtype` is PyTorch's: then a tensor, on that operand's device."""
    if (torch := sys.modules.get("torch")) is None or array is None:
        return array
    for operand in operands:
        if isinstance(like := _unwrap(operand), torch.Tensor):
            return _to_torch(torch, array).to(like.device)
    return _to_torch(torch, array) if isinstance(dtype, torch.dtype) else array


def _to_torch(torch: Any, array: NDArray[Any]) -> Any:
    name = array.dtype.type.__name__
    if carrier := _CARRIERS.get(name):
        return torch.from_numpy(array.view(carrier)).view(getattr(torch, name))
    return torch.from_numpy(array)


def _unwrap(value: Any) -> Any:
    return value.array if type(value) is Result else value
