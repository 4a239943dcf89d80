"""How an operation asks for I/O without doing any, so that it is written once for threads and for asyncio.

An operation is a generator. It yields each call that it wants made, and gets back the reply or has an Error
thrown into it.
"""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import TypeVar


@dataclass(slots=True)
class Call:
    """A unary call, answered with the serialized response."""

    method: str
    request: bytes
    timeout: float | None = None  # In place of the client's.


@dataclass(slots=True)
class Stream:
    """A streaming call. If `receive` raises, the call is cancelled."""

    method: str
    requests: Iterator[bytes]
    receive: Callable[[bytes], None]


_T = TypeVar("_T")
Steps = Generator[Call | Stream, bytes, _T]


def stream(method: str, requests: Iterator[bytes], receive: Callable[[bytes], None]) -> Steps[None]:
    """Makes a streaming call, and passes on any exception from `requests`, which gRPC would only log."""
    failures: list[Exception] = []

    def until_failure() -> Iterator[bytes]:
        try:
            yield from requests
        except Exception as failure:  # noqa: BLE001  # It is raised below.
            failures.append(failure)

    try:
        yield Stream(method, until_failure(), receive)
    finally:
        if failures:
            raise failures[0] from None
