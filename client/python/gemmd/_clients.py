"""The two clients. They differ only in how they wait for an operation's steps."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar, cast

import grpc
import grpc.aio
from typing_extensions import Self

from gemmd import _products, _store
from gemmd._connection import Connection
from gemmd._error import Error
from gemmd._steps import Call, Steps, Stream

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _blocking(
    operation: Callable[Concatenate[Connection, _P], Steps[_T]],
) -> Callable[Concatenate["Client", _P], _T]:
    @functools.wraps(operation)
    def method(self: "Client", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        steps = operation(self, *args, **kwargs)
        try:
            step = next(steps)
            while True:
                try:
                    reply = self._perform(step)
                except Error as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(reply)
        except StopIteration as finished:
            return cast(_T, finished.value)

    return method


def _awaiting(
    operation: Callable[Concatenate[Connection, _P], Steps[_T]],
) -> Callable[Concatenate["AsyncClient", _P], Coroutine[Any, Any, _T]]:
    @functools.wraps(operation)
    async def method(self: "AsyncClient", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        steps = operation(self, *args, **kwargs)
        try:
            step = next(steps)
            while True:
                try:
                    reply = await self._perform(step)
                except Error as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(reply)
        except StopIteration as finished:
            return cast(_T, finished.value)

    return method


class Client(Connection):
    """A connection to a gemmd server. Threads may share it, and the server merges their requests."""

    _grpc: ClassVar = grpc

    matmul = _blocking(_products.matmul)
    linear = _blocking(_products.linear)
    put = _blocking(_store.put)
    get = _blocking(_store.get)
    tensor = _blocking(_store.tensor)
    tensors = _blocking(_store.tensors)
    delete = _blocking(_store.delete)
    info = _blocking(_store.info)

    def close(self) -> None:
        """Deletes the tensors that were put without a name, and disconnects."""
        _blocking(_store.delete_unnamed)(self)
        self._closed = True
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _perform(self, step: Call | Stream) -> bytes:
        try:
            if isinstance(step, Call):
                return cast(bytes, self._start(step))
            responses = self._start(step)
            try:
                for response in responses:
                    step.receive(response)
            finally:
                responses.cancel()
            return b""
        except grpc.RpcError as failure:
            raise self._explain(failure) from None


class AsyncClient(Connection):
    """`Client` for asyncio: every method is a coroutine. Create it in the event loop that will use it."""

    _grpc: ClassVar = grpc.aio

    matmul = _awaiting(_products.matmul)
    linear = _awaiting(_products.linear)
    put = _awaiting(_store.put)
    get = _awaiting(_store.get)
    tensor = _awaiting(_store.tensor)
    tensors = _awaiting(_store.tensors)
    delete = _awaiting(_store.delete)
    info = _awaiting(_store.info)

    async def close(self) -> None:
        """Deletes the tensors that were put without a name, and disconnects."""
        await _awaiting(_store.delete_unnamed)(self)
        self._closed = True
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _perform(self, step: Call | Stream) -> bytes:
        try:
            if isinstance(step, Call):
                return cast(bytes, await self._start(step))
            responses = self._start(step)
            try:
                async for response in responses:
                    step.receive(response)
            finally:
                responses.cancel()
            return b""
        except grpc.RpcError as failure:
            raise self._explain(failure) from None
