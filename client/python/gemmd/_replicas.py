"""Puts a tensor on replicas that lack it, and deletes it from those that have it."""

import contextlib
import functools
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from grpc import StatusCode

from gemmd import _messages, v1
from gemmd._connection import Connection
from gemmd._downloads import StreamAnswer
from gemmd._error import Error
from gemmd._origins import Copies, Origin, origin_of
from gemmd._results import StoredTensor, handle
from gemmd._stream import Stream

_T = TypeVar("_T")
_SEARCH_LENGTH = 64
_MOST_DOWNLOADS = 256
_POLL_SECONDS = 0.01
# A new id tells the server that a product which it refused will have no more chunks.
_OTHER_ID = v1.MatmulStreamRequest(id=1).SerializeToString()


def begin_search(error: Error, operands: Mapping[str, object]) -> bool:
    """Whether a unary product failed for want of a tensor that can be uploaded again."""
    if origin := _missing(error, operands):
        origin.copies.searches_left = _SEARCH_LENGTH
    return origin is not None


async def multiply(
    self: Connection,
    ask: Callable[[Stream, bool], Awaitable[_T]],
    operands: Mapping[str, object],
    deadline: float,
) -> _T:
    """Runs `ask(stream, last)`, and uploads on that same stream any operand that its replica lacks."""

    async def talk(stream: Stream) -> _T:
        uploaded: set[Origin] = set()
        while True:
            try:
                return await ask(stream, not any(map(origin_of, operands.values())))
            except Error as error:
                if (origin := _missing(error, operands)) is None or origin in uploaded:
                    raise
            if await _upload_again(self, origin, deadline, stream):
                uploaded.add(origin)

    return await self._stream("MatmulStream", talk, deadline)


async def fetch(self: Connection, talk: Callable[[Stream], Awaitable[_T]], stored: StoredTensor) -> _T:
    """Runs `talk` on GetTensor calls until one reaches a replica with the tensor."""
    deadline, tries = self._deadline(), 0
    while True:
        tries += 1
        try:
            return await self._stream("GetTensor", talk, deadline)
        except Error as error:
            origin = origin_of(stored)
            if error.code != StatusCode.NOT_FOUND or origin is None or tries == _MOST_DOWNLOADS:
                raise
        # A put cannot share that call. They come ever more rarely, so that a balancer's turns cannot keep the
        # two apart.
        if tries.bit_count() == 1:
            await self._stream(
                "MatmulStream", functools.partial(_upload_again, self, origin, deadline), deadline
            )


async def delete(self: Connection, stored: StoredTensor | str, deadline: float) -> None:
    """Deletes a tensor everywhere, and stops uploading it again."""
    reference = _messages.reference(stored)
    origin = origin_of(stored)
    usable = origin or self._own.find(reference.name)
    made = 0
    for copies in {self._own.forget(reference.name, reference.digest), origin and origin.copies}:
        if copies:
            copies.deleted = True
            await _wait_for_upload(self, copies, deadline)
            made += copies.made
    replicas = await self._count_replicas()
    if made == 0 and replicas == 1:
        return await _delete_one_copy(self, reference, deadline)
    try:
        await _delete_copies(self, reference, max(made, replicas), deadline)
    except Error as error:
        # To its caller, a tensor that could be uploaded again was there.
        if not (usable and made and error.code == StatusCode.NOT_FOUND):
            raise


def _missing(error: Error, operands: Mapping[str, object]) -> Origin | None:
    name = error.message.partition(": no tensor")[0]
    return origin_of(operands.get(name)) if error.code == StatusCode.NOT_FOUND else None


async def _upload_again(self: Connection, origin: Origin, deadline: float, stream: Stream) -> bool:
    """False if it was deleted, or if another call was uploading it, perhaps to another replica."""
    copies = origin.copies
    if not copies.uploading.acquire(blocking=False):
        await _wait_for_upload(self, copies, deadline)
        return False
    try:
        if copies.deleted:
            return False
        await _put_and_check(self, origin, deadline, stream)
        copies.made += 1
        copies.searches_left = 0
        return True
    except Error as error:
        message = f"a replica lacks {copies.tensor.name!r}, and uploading it again failed: {error.message}"
        raise Error(error.code, message, error.retry_after) from None
    finally:
        copies.uploading.release()


async def _put_and_check(self: Connection, origin: Origin, deadline: float, stream: Stream) -> None:
    if not origin.changed:
        answer = StreamAnswer()
        await stream.ask((_OTHER_ID + message for message in origin.messages()), answer.receive, last=False)
        copy = handle(answer.stored())
        if copy.digest == origin.copies.tensor.digest:
            return
        origin.changed = True
        with contextlib.suppress(Error):
            await _delete_copies(self, _messages.reference(copy), 1, deadline)
    raise Error(StatusCode.FAILED_PRECONDITION, "its array has changed since it was put")


async def _wait_for_upload(self: Connection, copies: Copies, deadline: float) -> None:
    """It polls, since the upload may belong to a thread or to any event loop."""
    while copies.uploading.locked():
        if time.monotonic() >= deadline:
            raise Error(StatusCode.DEADLINE_EXCEEDED, "the deadline passed during another call's upload")
        await self._sleep(_POLL_SECONDS)


async def _delete_copies(self: Connection, tensor: v1.TensorReference, count: int, deadline: float) -> None:
    """A balancer decides where each call goes, so this repeats the call until it has kept missing."""
    deleted = misses = 0
    while deleted < count and misses < 16 + count:
        try:
            await _delete_one_copy(self, tensor, deadline)
            deleted, misses = deleted + 1, 0
        except Error as error:
            if error.code not in (StatusCode.NOT_FOUND, StatusCode.FAILED_PRECONDITION):
                raise
            miss, misses = error, misses + 1
    if deleted == 0:
        raise miss


async def _delete_one_copy(self: Connection, tensor: v1.TensorReference, deadline: float) -> None:
    await self._call("DeleteTensor", v1.DeleteTensorRequest(tensor=tensor).SerializeToString(), deadline)
