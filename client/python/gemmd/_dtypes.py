"""The element types, as NumPy, PyTorch and the API name them."""

from typing import Any

import ml_dtypes
import numpy as np

from gemmd import v1
from gemmd._error import invalid

TO_API: dict[np.dtype[Any], v1.DataType] = {
    np.dtype("<f8"): v1.DATA_TYPE_FLOAT64,
    np.dtype("<f4"): v1.DATA_TYPE_FLOAT32,
    np.dtype("<f2"): v1.DATA_TYPE_FLOAT16,
    np.dtype(ml_dtypes.bfloat16): v1.DATA_TYPE_BFLOAT16,
    np.dtype(ml_dtypes.float8_e4m3fn): v1.DATA_TYPE_FLOAT8_E4M3,
    np.dtype(ml_dtypes.float8_e5m2): v1.DATA_TYPE_FLOAT8_E5M2,
    np.dtype("<i4"): v1.DATA_TYPE_INT32,
    np.dtype("<i1"): v1.DATA_TYPE_INT8,
}
TO_NUMPY = {code: dtype for dtype, code in TO_API.items()}
NAMES = {code: dtype.name for code, dtype in TO_NUMPY.items()} | {v1.DATA_TYPE_INT4: "int4"}

_BY_NAME = {name: code for code, name in NAMES.items()} | {"float8_e4m3": v1.DATA_TYPE_FLOAT8_E4M3}


def parse(argument: str, dtype: Any) -> v1.DataType:
    """Reads a type that was given by name, as NumPy's or as PyTorch's. None leaves it to the server."""
    if dtype is None:
        return v1.DATA_TYPE_UNSPECIFIED
    name = str(dtype).removeprefix("torch.")
    try:
        return _BY_NAME.get(name) or _BY_NAME[np.dtype(dtype).name]
    except (KeyError, TypeError):
        raise invalid(f"{argument} must be one of {', '.join(NAMES.values())}, not {dtype!r}") from None


def to_send(name: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The little-endian form of an array's type. Integers of any width pass, for the caller to judge."""
    if dtype.kind == "c":
        raise invalid(
            f"{name} is {dtype.name}, and gemmd multiplies only real numbers; "
            "cast its .real and .imag to float32 or float64, and multiply those"
        )
    little = dtype.newbyteorder("<") if dtype.byteorder == ">" else dtype
    if little not in TO_API and little.kind not in "iu":
        raise invalid(f"{name} is {dtype.name}, which gemmd lacks; cast it to float32 or float64")
    return little


def array_of(tensor: v1.Tensor) -> np.ndarray[Any, Any]:
    """A copy of a whole tensor's elements."""
    return np.ndarray(tuple(tensor.shape), TO_NUMPY[tensor.dtype], tensor.data).copy()
