"""Converts between the API's small messages and the client's own types."""

from typing import Any

import numpy as np

from gemmd import _dtypes, v1
from gemmd._error import invalid
from gemmd._results import StoredTensor


def header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> v1.Tensor:
    return v1.Tensor(dtype=_dtypes.TO_API[dtype], shape=shape)


def reference(tensor: StoredTensor | str) -> v1.TensorReference:
    if isinstance(tensor, StoredTensor):
        return v1.TensorReference(name=tensor.name, digest=tensor.digest)
    if not isinstance(tensor, str):
        raise invalid(f"expected a StoredTensor or its name, not {type(tensor).__name__}")
    return v1.TensorReference(name=tensor)
