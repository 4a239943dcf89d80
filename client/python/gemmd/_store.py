"""The operations on stored tensors, and on the server itself."""

import uuid
from typing import Any

from grpc import StatusCode

from gemmd import _arrays, _dtypes, _messages, _uploads, v1
from gemmd._connection import Connection
from gemmd._downloads import Download, StreamAnswer
from gemmd._error import Error, invalid
from gemmd._progress import Progress
from gemmd._results import StoredTensor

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
    """
    array = _arrays.view("array", array)
    if (dtype := _dtypes.to_send("array", array.dtype)) not in _dtypes.TO_API:
        raise invalid(
            f"array is {dtype.name}, which cannot be stored; cast it to int8, int32 or a float type"
        )
    if name is None:
        name = f"unnamed/{uuid.uuid4().hex}"
        idle_lifetime_seconds = idle_lifetime_seconds or _UNNAMED_IDLE_SECONDS
        self._unnamed.add(name)  # Already, since a put that is interrupted may still have arrived.
    request = v1.PutTensorRequest(
        name=name,
        tensor=_messages.header(dtype, array.shape),
        store_as=_dtypes.parse("store_as", store_as),
        group_size=group_size,
        idle_lifetime_seconds=idle_lifetime_seconds,
    )
    chunks = _uploads.chunks("put", request.SerializeToString(), {"tensor.data": (array, dtype)}, progress)
    # PutTensor refuses an upload by ending the call, and grpc.aio loses the reason if it was writing.
    answer = StreamAnswer()
    await self._stream("MatmulStream", chunks, answer.receive)
    return _messages.handle(answer.stored())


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
    download = Download()
    await self._stream("GetTensor", [request], download.receive)
    return _arrays.deliver(download.array(), dtype)


async def tensor(self: Connection, /, name: str) -> StoredTensor:
    """Looks up a stored tensor. If there is also a `name + ".bias"`, `linear` applies it."""
    if (found := await _find(self, name)) is None:
        raise Error(StatusCode.NOT_FOUND, f"no tensor is stored as {name!r}")
    return _messages.handle(found, await _find(self, name + _BIAS_SUFFIX))


async def tensors(self: Connection, /, prefix: str = "") -> list[StoredTensor]:
    """Lists the stored tensors whose names start with `prefix`, in order of name."""
    page = await _list(self, prefix)
    found = {message.name: message for message in page.tensors}
    while page.next_page_token:
        page = await _list(self, prefix, page.next_page_token)
        found |= {message.name: message for message in page.tensors}
    return [_messages.handle(message, found.get(name + _BIAS_SUFFIX)) for name, message in found.items()]


async def delete(self: Connection, /, stored: StoredTensor | str) -> None:
    """Removes one stored tensor. Requests that are already using it finish."""
    request = v1.DeleteTensorRequest(tensor=_messages.reference(stored))
    await self._call("DeleteTensor", request.SerializeToString())
    self._unnamed.discard(request.tensor.name)


async def info(self: Connection, /) -> v1.GetServerInfoResponse:
    """Describes the server's device, kernels, limits and memory in use."""
    return v1.GetServerInfoResponse.FromString(await self._call("GetServerInfo", b""))


async def close(self: Connection, /) -> None:
    """Deletes the tensors that were put without a name, and disconnects."""
    while self._unnamed:
        request = v1.DeleteTensorRequest(tensor=_messages.reference(self._unnamed.pop()))
        try:
            await self._call("DeleteTensor", request.SerializeToString(), _CLOSING_SECONDS)
        except Error as error:
            if error.code != StatusCode.NOT_FOUND:
                self._unnamed.clear()  # Their idle lifetime takes care of the rest.
    await self._disconnect()


async def _list(self: Connection, prefix: str, page_token: str = "") -> v1.ListTensorsResponse:
    request = v1.ListTensorsRequest(prefix=prefix, page_token=page_token)
    return v1.ListTensorsResponse.FromString(await self._call("ListTensors", request.SerializeToString()))


async def _find(self: Connection, name: str) -> v1.StoredTensor | None:
    page = await _list(self, name)
    return page.tensors[0] if page.tensors and page.tensors[0].name == name else None
