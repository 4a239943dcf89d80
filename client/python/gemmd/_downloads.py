"""Takes arrays out of the server's answers.

Where an answer starts with the bytes that were expected, its data is copied straight out of it. Any other
answer is left to protobuf.
"""

import abc
from typing import Any, ClassVar

import numpy as np
from grpc import StatusCode
from numpy.typing import NDArray

from gemmd import _dtypes, _messages, v1
from gemmd._error import Error
from gemmd._wire import tag

_CODES = {code.value[0]: code for code in StatusCode}


class WholeAnswers:
    """Reads the MatmulResponses to one kind of request. It expects each to start as the last one did."""

    def __init__(self) -> None:
        self._expected: tuple[bytes, tuple[int, ...], np.dtype[Any]] | None = None

    def read(self, serialized: bytes) -> tuple[NDArray[Any] | None, bytes]:
        """The result unless it was kept, and a MatmulResponse with the other fields."""
        if self._expected:
            start, shape, dtype = self._expected
            if serialized.startswith(start):
                array = np.ndarray(shape, dtype, serialized, len(start)).copy()
                return array, serialized[len(start) + array.nbytes :]

        response = v1.MatmulResponse.FromString(serialized)
        if response.HasField("kept"):
            return None, serialized
        array = _dtypes.array_of(response.result)
        shape, dtype = array.shape, array.dtype
        head = _messages.header(dtype, shape).SerializeToString() + tag(v1.Tensor, "data", array.nbytes)
        self._expected = tag(v1.MatmulResponse, "result", len(head) + array.nbytes) + head, shape, dtype
        return array, _without_result(response)


class _ChunkedAnswer(abc.ABC):
    """Fills one array in place."""

    _DATA: ClassVar[tuple[Any, str]]  # The class of its messages, and the path to their data.

    def __init__(self) -> None:
        self._array: NDArray[Any] | None = None
        self._expected: tuple[bytes, int] | None = None  # The start of a chunk as long as the last one.

    def receive(self, serialized: bytes) -> bool:
        """Returns whether the answer is complete."""
        if self._expected and serialized.startswith(self._expected[0]):
            start, size = self._expected
            self._append(memoryview(serialized)[len(start) :][:size])
        elif (chunk := self._parse(serialized)) is not None:
            if self._array is None:
                self._array = np.empty(tuple(chunk.shape), _dtypes.TO_NUMPY[chunk.dtype])
                self._missing = self._array.reshape(-1).view(np.uint8).data
            self._append(data := chunk.data)
            self._expected = tag(*self._DATA, len(data)), len(data)
        return self._array is None or not self._missing

    def array(self) -> NDArray[Any]:
        if self._array is None or self._missing:
            raise _cut_short()
        return self._array

    def _append(self, data: bytes | memoryview) -> None:
        self._missing[: len(data)] = data
        self._missing = self._missing[len(data) :]

    @abc.abstractmethod
    def _parse(self, serialized: bytes) -> v1.Tensor | None: ...


class Download(_ChunkedAnswer):
    """The answer to GetTensor."""

    _DATA = v1.GetTensorResponse, "tensor.data"

    def _parse(self, serialized: bytes) -> v1.Tensor:
        return v1.GetTensorResponse.FromString(serialized).tensor


class StreamAnswer(_ChunkedAnswer):
    """The answer to one request on a MatmulStream."""

    _DATA = v1.MatmulStreamResponse, "matmul.result.data"
    _first = v1.MatmulStreamResponse()

    def product(self) -> tuple[NDArray[Any] | None, bytes]:
        """As from `WholeAnswers.read`."""
        first = self._first.matmul
        return None if first.HasField("kept") else self.array(), _without_result(first)

    def stored(self) -> v1.StoredTensor:
        if not self._first.HasField("put"):
            raise _cut_short()
        return self._first.put.tensor

    def _parse(self, serialized: bytes) -> v1.Tensor | None:
        message = v1.MatmulStreamResponse.FromString(serialized)
        if message.HasField("error"):
            error = message.error
            raise Error(_CODES[error.code], error.message, error.retry_after_ms / 1000 or None)
        if self._array is None:
            self._first = message
        return message.matmul.result if message.matmul.HasField("result") else None


def _without_result(response: v1.MatmulResponse) -> bytes:
    response.ClearField("result")
    return response.SerializeToString()


def _cut_short() -> Error:
    return Error(StatusCode.DATA_LOSS, "the server ended its answer before it was complete")
