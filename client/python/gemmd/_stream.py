"""A streaming call that carries one request at a time. They all reach the same replica."""

import asyncio
import contextlib
import queue
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grpc
import grpc.aio


class Stream:
    """`start` makes the gRPC call, given its requests. Its coroutines block unless `is_asyncio`."""

    def __init__(self, start: Callable[[Any], Any], is_asyncio: bool) -> None:
        self._asyncio = is_asyncio
        self._outbox = _AsyncOutbox() if is_asyncio else _BlockingOutbox()
        self._call = start(self._outbox)

    @property
    def writing(self) -> bool:
        return self._outbox.writing

    async def ask(self, messages: Iterable[bytes], receive: Callable[[bytes], bool], *, last: bool) -> None:
        """Sends a request, and passes on responses until `receive` has the whole answer or the call ends.

        An exception from `messages` or `receive` is passed on. What is left of an earlier request, which must
        have been refused, is never sent.
        """
        self._outbox.send(messages)
        if last:
            self._outbox.end()
        try:
            while (response := await self._read()) is not None and not receive(response):
                pass
        finally:
            if self._outbox.failure:
                raise self._outbox.failure from None

    async def finish(self) -> None:
        """Every request has had its answer, so it does not matter how the call ends."""
        self._outbox.end()
        with contextlib.suppress(grpc.RpcError):
            await self._read()

    def cancel(self) -> None:
        self._call.cancel()
        self._outbox.end()

    async def _read(self) -> bytes | None:
        response = await self._call.read() if self._asyncio else next(self._call, None)
        return response if isinstance(response, bytes) else None


class _Outbox:
    """The iterator that gRPC takes messages from. It would only log an exception, so this keeps it."""

    def __init__(self, signals: "queue.SimpleQueue[bool] | asyncio.Queue[bool]") -> None:
        self.writing = False
        self.failure: Exception | None = None
        self._messages: Iterator[bytes] = iter(())
        self._signals: Any = signals  # True for more messages, and False for the end.

    def send(self, messages: Iterable[bytes]) -> None:
        self._messages = iter(messages)
        self._signals.put_nowait(True)

    def end(self) -> None:
        self._signals.put_nowait(False)

    def _take(self) -> bytes | None:
        try:
            message = next(self._messages, None)
        except Exception as failure:  # noqa: BLE001
            self.failure, message = failure, None
            self.end()
        self.writing = message is not None
        return message


class _BlockingOutbox(_Outbox):
    def __init__(self) -> None:
        super().__init__(queue.SimpleQueue())

    def __next__(self) -> bytes:
        while (message := self._take()) is None:
            if not self._signals.get():
                raise StopIteration
        return message


class _AsyncOutbox(_Outbox):
    def __init__(self) -> None:
        super().__init__(asyncio.Queue())

    def __aiter__(self) -> "_AsyncOutbox":
        return self

    async def __anext__(self) -> bytes:
        while (message := self._take()) is None:
            if not await self._signals.get():
                raise StopAsyncIteration
        return message
