"""What both clients share: the channel, and what to do about its failures."""

import asyncio
import functools
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, TypeVar

import grpc
import grpc.aio
from grpc import StatusCode

from gemmd import _channel
from gemmd._address import Address
from gemmd._backoff import Backoff, was_dropped
from gemmd._channel import Pem
from gemmd._error import Error, invalid
from gemmd._origins import OwnTensors
from gemmd._stream import Stream

_T = TypeVar("_T")
_SERVICE = "/gemmd.v1.MatmulService/"
_RETRY_TRAILER = "grpc-retry-pushback-ms"
# For an address that is not known to work: enough to get past a replica that is stopping.
_BRIEF_PATIENCE_SECONDS = 0.2


class Connection:
    """Its calls are coroutines, so that each operation is written once. Without asyncio, they block.

    A deadline is a value of `time.monotonic()`, or infinity.
    """

    _asyncio: ClassVar[bool]

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        token: str | None = None,
        ca: Pem | None = None,
        cert: Pem | None = None,
        key: Pem | None = None,
        tls: bool = False,
        server_name: str | None = None,
        timeout: float | None = None,
        retry_seconds: float = 3,
        upload_again: bool = True,
    ) -> None:
        """Prepares to call the server at HOST:PORT. It connects on the first call.

        Calls take turns among the replicas in a list with commas between, and among a name's addresses.

        `ca` is the authority that signed the server's certificate, and `cert` with `key` identifies this
        client. Either turns on TLS. So do `tls`, and a `token` for any address but loopback, trusting the
        usual public authorities. The certificate must name `server_name`, or else the address's first host.

        `timeout` is in seconds, for each call with all its attempts. A call may wait `retry_seconds` in all
        to try again after UNAVAILABLE or a retry hint. With `upload_again`, the handle from `put` holds on to
        its array, to upload it to any replica that lacks it.
        """
        if not retry_seconds >= 0:
            raise invalid(f"retry_seconds must be 0 or more, not {retry_seconds}")
        self._address = Address(address)
        self._timeout = math.inf if timeout is None else timeout
        self._retry_seconds = retry_seconds
        self._upload_again = upload_again
        self._metadata = None if token is None else (("authorization", _channel.bearer(token)),)
        self._own = OwnTensors()
        self._methods: dict[str, Any] = {}
        self._answering = False  # Until a call succeeds, and after one has given up on reaching a server.
        self._closed = False

        channels: Any = grpc.aio if self._asyncio else grpc
        target, options = self._address.target, _channel.options(self._address, server_name)
        if tls or (ca, cert, key) != (None, None, None) or (token and not self._address.is_loopback):
            self._channel = channels.secure_channel(target, _channel.tls(ca, cert, key), options)
        else:
            self._channel = channels.insecure_channel(target, options)

    def _deadline(self) -> float:
        """For a call that starts now."""
        return time.monotonic() + self._timeout

    async def _call(self, method: str, request: bytes, deadline: float) -> bytes:
        """Makes a unary call, as often as that may help."""
        backoff = None
        while True:
            start = self._methods.get(method) or self._open(method, self._channel.unary_unary)
            try:
                call = start(request, timeout=_time_left(deadline), metadata=self._metadata)
                response: bytes = await call if self._asyncio else call
                self._answering = True
                return response
            except grpc.RpcError as failure:
                error = self._explain(failure)
            await self._pause_or_raise(error, deadline, backoff := backoff or Backoff())

    async def _stream(self, method: str, talk: Callable[[Stream], Awaitable[_T]], deadline: float) -> _T:
        """Runs `talk` on a new streaming call, as often as that may help."""
        backoff = Backoff()
        while True:
            kind = self._methods.get(method) or self._open(method, self._channel.stream_stream)
            start = functools.partial(kind, timeout=_time_left(deadline), metadata=self._metadata)
            stream = Stream(start, self._asyncio)
            try:
                value = await talk(stream)
                await stream.finish()
                self._answering = True
                return value
            except grpc.RpcError as failure:
                error = self._explain(failure)
                if self._asyncio and stream.writing and error.code == StatusCode.INTERNAL:
                    error = await self._explain_failed_write(deadline)
            except Error as refusal:
                error = refusal
            finally:
                stream.cancel()
            await self._pause_or_raise(error, deadline, backoff)

    async def _pause_or_raise(self, error: Error, deadline: float, backoff: Backoff) -> None:
        unavailable = error.code == StatusCode.UNAVAILABLE
        patience = self._retry_seconds
        if unavailable and not self._answering:
            patience = min(patience, _BRIEF_PATIENCE_SECONDS)
        pause = backoff.next(error, patience)
        if pause is None and unavailable:
            self._answering = False
        if pause is None or time.monotonic() + pause >= deadline:
            raise error
        await self._sleep(pause)

    async def _sleep(self, seconds: float) -> None:
        if self._asyncio:
            await asyncio.sleep(seconds)
        else:
            time.sleep(seconds)  # noqa: ASYNC251

    async def _count_replicas(self) -> int:
        count = self._address.count_replicas
        return await asyncio.to_thread(count) if self._asyncio and not self._address.is_single else count()

    def _open(self, method: str, kind: Callable[[str], Any]) -> Any:
        if self._closed:
            raise Error(StatusCode.FAILED_PRECONDITION, "the client is closed")
        return self._methods.setdefault(method, kind(_SERVICE + method))

    async def _disconnect(self) -> None:
        self._closed = True
        self._methods.clear()
        closing = self._channel.close()
        if self._asyncio:
            await closing

    def _explain(self, failure: Any) -> Error:
        """Translates gRPC's exception."""
        message = failure.details() or ""
        if was_dropped(failure.code(), message) and not self._closed:
            return Error(StatusCode.UNAVAILABLE, f"cannot reach gemmd at {self._address}: {message}")
        hint = next((value for key, value in failure.trailing_metadata() or () if key == _RETRY_TRAILER), "")
        return Error(failure.code(), message, int(hint) / 1000 if hint.isdigit() else None)

    async def _explain_failed_write(self, deadline: float) -> Error:
        """grpc.aio reports a call that ends during a write as INTERNAL, whatever ended it."""
        if time.monotonic() >= deadline:
            return Error(StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded")
        await self._call("GetServerInfo", b"", deadline)  # It raises a cause that lasts, such as a bad token.
        return Error(StatusCode.UNAVAILABLE, f"lost {self._address} during an upload")


def _time_left(deadline: float) -> float | None:
    return None if deadline == math.inf else deadline - time.monotonic()
