"""What calls return."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gemmd import v1

if TYPE_CHECKING:
    from gemmd._origins import Origin


class Timing(NamedTuple):
    """Where a request's time went on the server, in microseconds."""

    queue_us: float
    copy_in_us: float
    kernel_us: float
    copy_out_us: float
    total_us: float


class Result:
    """A product, and how it was computed.

    `array` is a torch.Tensor if an operand or `out_dtype` was PyTorch's, and a NumPy array if not.
    """

    __slots__ = ("_response", "array")

    def __init__(self, array: Any, response: bytes) -> None:
        self.array = array
        self._response = response  # A MatmulResponse without its result. Most callers never look at it.

    @property
    def timing(self) -> Timing:
        timing = v1.MatmulResponse.FromString(self._response).timing
        return Timing(*(getattr(timing, stage) for stage in Timing._fields))

    @property
    def kernel(self) -> str:
        return v1.MatmulResponse.FromString(self._response).kernel

    @property
    def device(self) -> str:
        return v1.MatmulResponse.FromString(self._response).device

    @property
    def batch_size(self) -> int:
        """The number of requests that shared the launch, this one included."""
        return v1.MatmulResponse.FromString(self._response).batch_size

    def __repr__(self) -> str:
        fields = ("array", "timing", "kernel", "device", "batch_size")
        return f"Result({', '.join(f'{name}={getattr(self, name)!r}' for name in fields)})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)


@dataclass(frozen=True, slots=True)
class StoredTensor:
    """A tensor on the server. Requests carry the digest, so they never run on another version of it."""

    name: str
    digest: str
    dtype: str  # As it is stored, such as "bfloat16" or "int4".
    shape: tuple[int, ...]
    quantized: bool  # Whether it has scales.
    memory_bytes: int
    bias: StoredTensor | None = None  # The layer's own, which `linear` applies.
    _origin: Origin | None = field(default=None, compare=False, repr=False)  # For replicas that lack it.
