"""What both clients share: the channel, its security, and the meaning of its failures."""

import ipaddress
import os
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import grpc

from gemmd._error import Error, invalid
from gemmd._steps import Call, Stream

Pem = str | os.PathLike[str] | bytes  # A file's path, or its content.

_SERVICE = "/gemmd.v1.MatmulService/"
_RETRY_TRAILER = "grpc-retry-pushback-ms"


class Connection:
    _grpc: ClassVar[ModuleType]  # grpc or grpc.aio.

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
            self._channel = self._grpc.secure_channel(address, credentials, options)
        else:
            self._channel = self._grpc.insecure_channel(address, options)

    def _start(self, step: Call | Stream) -> Any:
        """Hands a step to gRPC, and returns whatever its kind of channel does."""
        if self._closed:
            raise Error(grpc.StatusCode.FAILED_PRECONDITION, "the client is closed")
        if (method := self._methods.get(step.method)) is None:
            # On the wire, a call with one request is a stream of one.
            kind = self._channel.unary_unary if isinstance(step, Call) else self._channel.stream_stream
            method = self._methods[step.method] = kind(_SERVICE + step.method)
        if isinstance(step, Call):
            return method(step.request, timeout=step.timeout or self._timeout, metadata=self._metadata)
        return method(step.requests, timeout=self._timeout, metadata=self._metadata)

    def _explain(self, failure: Any) -> Error:
        """Translates gRPC's exception."""
        message = failure.details() or ""
        if failure.code() == grpc.StatusCode.UNAVAILABLE:
            message = f"cannot reach gemmd at {self._address}: {message}"
        hint = next((value for key, value in failure.trailing_metadata() or () if key == _RETRY_TRAILER), "")
        return Error(failure.code(), message, int(hint) / 1000 if hint.isdigit() else None)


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
