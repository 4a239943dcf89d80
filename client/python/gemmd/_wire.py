"""Frames tensors' bytes in serialized messages, where protobuf would copy them three times each way."""

import functools
from typing import Any

from google.protobuf.message_factory import GetMessageClass

CHUNK_BYTES = 1 << 20
_LENGTH_DELIMITED = 2


@functools.lru_cache
def tag(message: Any, path: str, size: int) -> bytes:
    """What makes the next `size` bytes a message class's field at `path`, such as "a.tensor.data".

    Serialized messages merge when they are joined, so this and the bytes may follow any other fields.
    """
    name, _, deeper = path.partition(".")
    field = message.DESCRIPTOR.fields_by_name[name]
    inner = b""
    if deeper:
        nested: Any = GetMessageClass(field.message_type)
        inner = tag(nested, deeper, size)
    return _varint(field.number << 3 | _LENGTH_DELIMITED) + _varint(len(inner) + size) + inner


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
