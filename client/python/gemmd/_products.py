"""The operations that multiply."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from gemmd import _arrays, _integers, _plans, _replicas, _uploads
from gemmd._connection import Connection
from gemmd._downloads import StreamAnswer
from gemmd._error import Error
from gemmd._options import Activation, LinearOptions, Options, Precision
from gemmd._progress import Progress
from gemmd._results import Result, StoredTensor
from gemmd._stream import Stream


async def matmul(
    self: Connection,
    /,
    a: Any,
    b: Any,
    *,
    c: Any = None,
    bias: Any = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    beta: float = 1,
    activation: Activation | None = None,
    out_dtype: Any = None,
    precision: Precision = "default",
    quantize_activations: bool = False,
    kernel: str = "",
    priority: int = 0,
    progress: Progress = True,
) -> Result:
    """Computes `activation(alpha * a @ b + beta * c + bias)`, with shapes as in `numpy.matmul`.

    Each operand is a NumPy array, a PyTorch tensor or a `StoredTensor`, of any size. Precision is lowered
    only by `out_dtype`, `precision="fast"`, and `quantize_activations`, which rounds each row of `a` to FP8.
    """
    # Each function call here shows in a small request's latency, so the usual case makes few.
    options = (transpose_a, transpose_b, float(alpha), float(beta), activation, out_dtype, precision,
               quantize_activations, kernel, priority)  # fmt: skip
    operands: _integers.Operands = {}
    outlines: list[_plans.Outline] = []
    arrays, foreign, searching = [], [], False
    for name, value in (("a", a), ("b", b), ("c", c), ("bias", bias)):
        if type(value) is StoredTensor:
            operands[name] = value
            outlines.append((value.name, value.digest, value.shape))
            if value._origin and value._origin.copies.searches_left > 0:
                value._origin.copies.searches_left -= 1
                searching = True
        elif value is None and name in ("c", "bias"):
            outlines.append(None)
        else:
            if type(value) is not np.ndarray:
                foreign.append(value)
                value = _arrays.view(name, value)
            operands[name] = value
            outlines.append((value.dtype, value.shape))
            arrays.append(value)
    plan = _plans.plan(options, *outlines)
    if plan.wide_integers:
        _integers.prove_exact(plan.wide_integers, operands, Options(*options))

    deadline = self._deadline()
    on_stream = plan.chunked or searching
    if not on_stream:
        parts: list[Any] = [plan.request]
        for index, field in enumerate(plan.fields):
            parts += field.tag, np.ascontiguousarray(arrays[index], field.dtype)
        try:
            product, response = plan.answers.read(await self._call("Matmul", b"".join(parts), deadline))
        except Error as error:
            if not (on_stream := _replicas.begin_search(error, operands)):
                raise
    if on_stream:
        ask = functools.partial(_ask, plan, arrays, plan.chunked and progress)
        product, response = await _replicas.multiply(self, ask, operands, deadline)

    if plan.wide_integers:
        product = product.astype(np.int64)
    return Result(_arrays.deliver(product, out_dtype, *foreign), response)


async def linear(
    self: Connection, /, x: Any, weight: Any, bias: Any = None, **options: Unpack[LinearOptions]
) -> Result:
    """Computes `activation(x @ weight.T + bias)` for an N×K weight, as PyTorch's `linear` does.

    Without `bias`, a layer from `tensor` or `tensors` uses its own, if the server has one.
    """
    if bias is None and isinstance(weight, StoredTensor):
        bias = weight.bias
    return await matmul(self, x, weight, bias=bias, transpose_b=True, **options)


async def _ask(
    plan: _plans.Plan, arrays: list[NDArray[Any]], progress: Progress, stream: Stream, last: bool
) -> tuple[NDArray[Any], bytes]:
    data = {field.path: (array, field.dtype) for field, array in zip(plan.fields, arrays, strict=True)}
    answer = StreamAnswer()
    await stream.ask(_uploads.chunks("matmul", plan.request, data, progress), answer.receive, last=last)
    return answer.product()
