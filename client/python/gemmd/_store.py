"""The operations on stored tensors, and on the server itself."""

import dataclasses
import functools
import time
import uuid
from typing import Any

from grpc import StatusCode

from gemmd import _arrays, _dtypes, _messages, _replicas, _uploads, v1
from gemmd._connection import Connection
from gemmd._downloads import Download, StreamAnswer
from gemmd._error import Error, invalid
from gemmd._progress import Progress
from gemmd._results import StoredTensor, handle
from gemmd._stream import Stream

_UNNAMED_IDLE_SECONDS = 3600
_CLOSING_SECONDS = 5
_BIAS_SUFFIX = ".bias"


async def put(
    self: Connection,
    /,
    array: Any,
    name: str | None = None,
    *,
    store_as: Any = None,
    group_size: int | None = None,
    idle_lifetime_seconds: int = 0,
    progress: Progress = True,
) -> StoredTensor:
    """Stores an array on the server. Storing the same content under the same name again succeeds.

    The server converts it to `store_as`: "int4" in groups of `group_size` (128 by default, 0 for whole rows),
    "float8_e4m3fn" with a scale for each row, or a wider float. Without a name, it is deleted when the client
    closes, or after an idle hour.

    Unless the client's `upload_again` is off, the handle holds on to the array, for replicas that lack it.
    """
    array = _arrays.view("array", array)
    if (dtype := _dtypes.to_send("array", array.dtype)) not in _dtypes.TO_API:
        raise invalid(
            f"array is {dtype.name}, which cannot be stored; cast it to int8, int32 or a float type"
        )
    # The caller may drop the handle and look the name up, on a replica that lacks it.
    lasting = name is not None and self._upload_again and await self._count_replicas() > 1
    if name is None:
        name = f"unnamed/{uuid.uuid4().hex}"
        idle_lifetime_seconds = idle_lifetime_seconds or _UNNAMED_IDLE_SECONDS
        self._own.unnamed.add(name)  # Already, since a put that is interrupted may still have arrived.
    request = v1.PutTensorRequest(
        name=name,
        tensor=_messages.header(dtype, array.shape),
        store_as=_dtypes.parse("store_as", store_as),
        group_size=group_size,
        idle_lifetime_seconds=idle_lifetime_seconds,
    )
    chunks = functools.partial(
        _uploads.chunks, "put", request.SerializeToString(), {"tensor.data": (array, dtype)}
    )

    async def talk(stream: Stream) -> StoredTensor:
        answer = StreamAnswer()
        await stream.ask(chunks(progress), answer.receive, last=True)
        return handle(answer.stored())

    # PutTensor refuses an upload by ending the call, and grpc.aio loses the reason if it was writing.
    stored = await self._stream("MatmulStream", talk, self._deadline())
    return self._own.add(stored, functools.partial(chunks, False) if self._upload_again else None, lasting)


async def get(self: Connection, /, stored: StoredTensor | str, dtype: Any = None) -> Any:
    """Fetches the numbers that a stored tensor stands for, as a NumPy array unless `dtype` is PyTorch's.

    By default a quantized tensor comes as float32, with its scales applied, and any other as it is stored.
    """
    if not isinstance(stored, StoredTensor):
        stored = await tensor(self, _messages.reference(stored).name)
    code = _dtypes.parse("dtype", "float32" if dtype is None and stored.quantized else dtype)
    if not stored.quantized and _dtypes.NAMES.get(code) == stored.dtype:
        code = v1.DATA_TYPE_UNSPECIFIED  # The server converts only to wide floats.
    request = v1.GetTensorRequest(tensor=_messages.reference(stored), dtype=code).SerializeToString()

    async def talk(stream: Stream) -> Any:
        download = Download()
        await stream.ask([request], download.receive, last=True)
        return download.array()

    return _arrays.deliver(await _replicas.fetch(self, talk, stored), dtype)


async def tensor(self: Connection, /, name: str) -> StoredTensor:
    """Looks up a stored tensor. If there is also a `name + ".bias"`, `linear` applies it."""
    if (found := await _find(self, name)) is None:
        raise Error(StatusCode.NOT_FOUND, f"no tensor is stored as {name!r}")
    return dataclasses.replace(found, bias=await _find(self, name + _BIAS_SUFFIX))


async def tensors(self: Connection, /, prefix: str = "") -> list[StoredTensor]:
    """Lists the tensors on one replica whose names start with `prefix`, in order of name."""
    page = await _list(self, prefix)
    listed = list(page.tensors)
    while page.next_page_token:
        page = await _list(self, prefix, page.next_page_token)
        listed += page.tensors
    found = {message.name: _handle(self, message) for message in listed}
    return [
        dataclasses.replace(each, bias=found.get(name + _BIAS_SUFFIX) or self._own.find(name + _BIAS_SUFFIX))
        for name, each in found.items()
    ]


async def delete(self: Connection, /, stored: StoredTensor | str) -> None:
    """Removes a tensor from every replica that it can find with a copy. Requests that are using it finish."""
    await _replicas.delete(self, stored, self._deadline())


async def info(self: Connection, /) -> v1.GetServerInfoResponse:
    """Describes one replica's device, kernels, limits and memory in use."""
    return v1.GetServerInfoResponse.FromString(await self._call("GetServerInfo", b"", self._deadline()))


async def close(self: Connection, /) -> None:
    """Deletes the tensors that were put without a name, and disconnects."""
    self._answering = False  # A server that has gone has no tensors, and is not worth waiting for.
    while self._own.unnamed:
        try:
            await _replicas.delete(self, self._own.unnamed.pop(), time.monotonic() + _CLOSING_SECONDS)
        except Error as error:
            if error.code != StatusCode.NOT_FOUND:
                self._own.unnamed.clear()  # Their idle lifetime takes care of the rest.
    self._own.release()
    await self._disconnect()


async def _list(self: Connection, prefix: str, page_token: str = "") -> v1.ListTensorsResponse:
    request = v1.ListTensorsRequest(prefix=prefix, page_token=page_token).SerializeToString()
    return v1.ListTensorsResponse.FromString(await self._call("ListTensors", request, self._deadline()))


async def _find(self: Connection, name: str) -> StoredTensor | None:
    page = await _list(self, name)
    listed = page.tensors and page.tensors[0].name == name
    return _handle(self, page.tensors[0]) if listed else self._own.find(name)


def _handle(self: Connection, message: v1.StoredTensor) -> StoredTensor:
    """With its origin, if this client put it."""
    own = self._own.find(message.name)
    return own if own and own.digest == message.digest else handle(message)
