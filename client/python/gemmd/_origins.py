"""What a client knows about the tensors that it put, so that it can put them on more replicas, and delete
every copy.
"""

import dataclasses
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from gemmd._results import StoredTensor


@dataclasses.dataclass(eq=False)
class Copies:
    """One tensor's copies on the replicas."""

    tensor: StoredTensor  # It has no origin.
    made: int = 1
    deleted: bool = False
    # A balancer decides where each call goes, so a replica that lacked the tensor cannot be called again.
    # Instead, this many products search for it: each goes on a stream, which can also carry a put.
    searches_left: int = 0
    # Each upload takes the tensor's room on a replica, so one runs at a time.
    uploading: threading.Lock = dataclasses.field(default_factory=threading.Lock)


@dataclasses.dataclass(eq=False)
class Origin:
    """How to put a tensor again. It holds the array, and lasts as long as the tensor's handles."""

    messages: Callable[[], Iterator[bytes]]
    copies: Copies
    changed: bool = False  # The array no longer gives the tensor's digest.

    def __deepcopy__(self, memo: object) -> "Origin":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # A pickled handle is only a reference.


def origin_of(operand: object) -> Origin | None:
    """None unless it is a stored tensor that can be uploaded again."""
    origin = operand._origin if isinstance(operand, StoredTensor) else None
    return None if origin is None or origin.copies.deleted else origin


class OwnTensors:
    """The tensors that one client has put, by name."""

    def __init__(self) -> None:
        self.unnamed: set[str] = set()  # To delete on closing.
        self._copies: dict[str, Copies] = {}
        self._origins: weakref.WeakValueDictionary[str, Origin] = weakref.WeakValueDictionary()
        self._lasting: dict[str, Origin] = {}

    def add(
        self, tensor: StoredTensor, messages: Callable[[], Iterator[bytes]] | None, lasting: bool
    ) -> StoredTensor:
        """Records a put. With `messages` its handle gets an origin, and with `lasting` that outlives it."""
        copies = self._copies.get(tensor.name)
        if copies and not copies.deleted and copies.tensor.digest == tensor.digest:
            copies.made += 1
        else:
            if copies:
                copies.deleted = True  # This one replaces it.
            copies = self._copies[tensor.name] = Copies(tensor)
        if messages is None:
            return tensor
        origin = self._origins[tensor.name] = Origin(messages, copies)
        if lasting:
            self._lasting[tensor.name] = origin
        return dataclasses.replace(tensor, _origin=origin)

    def find(self, name: str) -> StoredTensor | None:
        """Only if it can be uploaded again."""
        if (origin := self._origins.get(name)) is None or origin.copies.deleted:
            return None
        return dataclasses.replace(origin.copies.tensor, _origin=origin)

    def forget(self, name: str, digest: str) -> Copies | None:
        """None if no put of this name succeeded, with this digest if one is given."""
        if digest and (copies := self._copies.get(name)) and copies.tensor.digest != digest:
            return None
        self.unnamed.discard(name)
        self._lasting.pop(name, None)
        return self._copies.pop(name, None)

    def release(self) -> None:
        """Lets go of the arrays that no handle holds."""
        self._lasting.clear()
