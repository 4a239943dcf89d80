"""Cuts a request with large arrays into MatmulStreamRequests."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemmd import v1
from gemmd._progress import Progress, reporter
from gemmd._wire import CHUNK_BYTES, tag

_MORE = v1.MatmulStreamRequest(more=True).SerializeToString()


def chunks(
    kind: str, first: bytes, arrays: Mapping[str, tuple[NDArray[Any], np.dtype[Any]]], progress: Progress
) -> Iterator[bytes]:
    """`first` is a "matmul" or a "put" with no data. `arrays` has that by field, with the type to send."""
    sent, total = 0, sum(array.size * dtype.itemsize for array, dtype in arrays.values())
    message = tag(v1.MatmulStreamRequest, kind, len(first)) + first
    with reporter(progress, kind, total) as report:
        for path, (array, dtype) in arrays.items():
            for piece in _pieces(array, dtype):
                sent += piece.nbytes
                more = _MORE if sent < total else b""
                field = tag(v1.MatmulStreamRequest, f"{kind}.{path}", piece.nbytes)
                message = b"".join((message, more, field, piece))
                report(sent, total)
                if more:
                    yield message
                    message = b""
    yield message  # Only now, so that no report comes after the answer.


def _pieces(array: NDArray[Any], dtype: np.dtype[Any]) -> Iterator[Any]:
    """The elements in row-major order. A piece is valid until the next, and is copied only if it must be."""
    flags: Any = ["readonly", "contig"]  # NumPy's type stubs misspell the second.
    return np.nditer(
        array,
        flags=["external_loop", "buffered", "zerosize_ok"],
        op_flags=flags,
        op_dtypes=dtype,
        order="C",
        casting="unsafe",
        buffersize=CHUNK_BYTES // dtype.itemsize,
    )
