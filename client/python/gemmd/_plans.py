"""Decides how a product travels, from its options and its operands' types and shapes.

A program repeats a few products many times, so each is planned, and all but its data serialized, only once.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from gemmd import _dtypes, _integers, _messages, _wire, v1
from gemmd._downloads import WholeAnswers
from gemmd._options import Options

OPERANDS = ("a", "b", "c", "bias")
# An array's type and shape, or a stored tensor's name, digest and shape. A handle would not do, since the
# cache would then hold on to the array that it was put from.
Outline = tuple[np.dtype[Any], tuple[int, ...]] | tuple[str, str, tuple[int, ...]] | None

# Past these, chunks spare both ends from holding a whole message in their buffers.
_MOST_UNARY_BYTES = 8 << 20
_MOST_UNARY_RESULT_ELEMENTS = 2 << 20


class Field(NamedTuple):
    """Where an array goes in a MatmulRequest."""

    path: str
    dtype: np.dtype[Any]  # As it is sent.
    tag: bytes  # What comes before the array, if it is sent whole.


class Plan(NamedTuple):
    request: bytes  # A MatmulRequest without the arrays' data.
    fields: list[Field]  # One for each array.
    chunked: bool
    answers: WholeAnswers  # For when it is not chunked.
    wide_integers: str | None  # If an operand is named here, all go as float64, once that is proved exact.


@functools.lru_cache(maxsize=4096)
def plan(option_values: tuple[Any, ...], *outlines: Outline) -> Plan:
    """`option_values` are the fields of an `Options`, and `outlines` follow OPERANDS."""
    options, operands = Options(*option_values), dict(zip(OPERANDS, outlines, strict=True))
    arrays = {name: outline for name, outline in operands.items() if outline and len(outline) == 2}
    dtypes = {name: _dtypes.to_send(name, dtype) for name, (dtype, _) in arrays.items()}
    wide_integers = next((name for name, dtype in dtypes.items() if _integers.is_wide(name, dtype)), None)
    if wide_integers:
        dtypes = dict.fromkeys(dtypes, np.dtype("<f8"))

    request, fields, shapes, inline_bytes = options.to_request(), [], {}, 0
    for name, outline in operands.items():
        if outline and len(outline) == 3:
            stored = getattr(request, name).stored
            stored.name, stored.digest, shapes[name] = outline
        elif outline:
            shapes[name] = outline[1]
            getattr(request, name).tensor.CopyFrom(_messages.header(dtypes[name], shapes[name]))
            path, size = f"{name}.tensor.data", math.prod(shapes[name]) * dtypes[name].itemsize
            fields.append(Field(path, dtypes[name], _wire.tag(v1.MatmulRequest, path, size)))
            inline_bytes += size
    result_elements = options.result_elements(shapes["a"], shapes["b"])
    chunked = inline_bytes > _MOST_UNARY_BYTES or result_elements > _MOST_UNARY_RESULT_ELEMENTS
    return Plan(request.SerializeToString(), fields, chunked, WholeAnswers(), wide_integers)
