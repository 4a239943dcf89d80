"""What both clients share: the channel, its security, and the meaning of its failures."""

import ipaddress
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import grpc
import grpc.aio

from gemmd._error import Error, invalid

Pem = str | os.PathLike[str] | bytes  # A file's path, or its content.

_SERVICE = "/gemmd.v1.MatmulService/"
_RETRY_TRAILER = "grpc-retry-pushback-ms"


class Connection:
    """Its calls are coroutines, so that each operation is written once. Without asyncio, they block."""

    _asyncio: ClassVar[bool]

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        token: str | None = None,
        ca: Pem | None = None,
        cert: Pem | None = None,
        key: Pem | None = None,
        timeout: float | None = None,
    ) -> None:
        """Prepares to call the server at HOST:PORT. It connects on the first call.

        `ca` is the authority that signed the server's certificate, and `cert` with `key` identifies this
        client. Either turns on TLS. So does a `token` for any address but loopback, trusting the usual public
        authorities. `timeout` is in seconds, for each call.
        """
        if address.startswith(("http://", "https://", "grpc://")):
            raise invalid(f"address must be HOST:PORT, not the URL {address!r}")
        if (cert is None) != (key is None):
            raise invalid("cert and key must be given together")
        self._address = address
        self._timeout = timeout
        self._metadata = None if token is None else (("authorization", _bearer(token)),)
        self._unnamed: set[str] = set()  # Stored tensors to delete on closing.
        self._methods: dict[str, Any] = {}
        self._closed = False

        channels: Any = grpc.aio if self._asyncio else grpc
        local = _is_loopback(address)
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.use_local_subchannel_pool", 1),  # Each client gets a connection of its own.
            ("grpc.enable_http_proxy", int(not local)),  # gRPC would send even loopback to $http_proxy.
        ]
        if ca is not None or cert is not None or (token is not None and not local):
            credentials = grpc.ssl_channel_credentials(
                _read("ca", ca), _read("key", key), _read("cert", cert)
            )
            self._channel = channels.secure_channel(address, credentials, options)
        else:
            self._channel = channels.insecure_channel(address, options)

    async def _call(self, method: str, request: bytes, timeout: float | None = None) -> bytes:
        """Makes a unary call. `timeout` replaces the client's."""
        start = self._methods.get(method) or self._open(method, self._channel.unary_unary)
        try:
            call = start(request, timeout=timeout or self._timeout, metadata=self._metadata)
            response: bytes = await call if self._asyncio else call
            return response
        except grpc.RpcError as failure:
            raise self._explain(failure) from None

    async def _stream(self, method: str, requests: Iterable[bytes], receive: Callable[[bytes], None]) -> None:
        """Makes a streaming call. An exception from `requests` or `receive` ends it, and is passed on."""
        upload = _Upload(requests)
        start = self._methods.get(method) or self._open(method, self._channel.stream_stream)
        call = start(iter(upload), timeout=self._timeout, metadata=self._metadata)
        try:
            if self._asyncio:
                async for response in call:
                    receive(response)
            else:
                for response in call:
                    receive(response)
        except grpc.RpcError as failure:
            # grpc.aio reports a call that ends during a write as INTERNAL, whatever ended it.
            if self._asyncio and not upload.finished and failure.code() == grpc.StatusCode.INTERNAL:
                if call.time_remaining() == 0:
                    raise Error(grpc.StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded") from None
                raise Error(grpc.StatusCode.UNAVAILABLE, f"lost {self._address} during an upload") from None
            raise self._explain(failure) from None
        finally:
            call.cancel()
            if upload.failure:
                raise upload.failure from None

    def _open(self, method: str, kind: Callable[[str], Any]) -> Any:
        if self._closed:
            raise Error(grpc.StatusCode.FAILED_PRECONDITION, "the client is closed")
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
        if failure.code() == grpc.StatusCode.UNAVAILABLE:
            message = f"cannot reach gemmd at {self._address}: {message}"
        hint = next((value for key, value in failure.trailing_metadata() or () if key == _RETRY_TRAILER), "")
        return Error(failure.code(), message, int(hint) / 1000 if hint.isdigit() else None)


@dataclass
class _Upload:
    """Remembers how a stream's requests ended. gRPC would only log an exception from them."""

    requests: Iterable[bytes]
    finished: bool = False
    failure: Exception | None = None

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from self.requests
            self.finished = True
        except Exception as failure:  # noqa: BLE001
            self.failure = failure


def _is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _bearer(token: str) -> str:
    token = token.strip()  # One read from a file tends to end in a newline.
    if not (token and token.isascii() and token.isprintable()):
        raise invalid("token must be printable ASCII, and not empty")
    return f"Bearer {token}"


def _read(argument: str, pem: Pem | None) -> bytes | None:
    if pem is None:
        return None
    if isinstance(pem, str) and "-----BEGIN" in pem:
        pem = pem.encode()  # Taken for a path, a private key would end up in the error's message.
    try:
        content = pem if isinstance(pem, bytes) else Path(pem).read_bytes()
    except OSError as error:
        raise invalid(f"cannot read {argument}: {error}") from error
    if b"-----BEGIN" not in content:
        raise invalid(f"{argument} is not in PEM format")
    return content
