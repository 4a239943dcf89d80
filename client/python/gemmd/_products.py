"""The operations that multiply."""

from typing import Any

import numpy as np
from typing_extensions import Unpack

from gemmd import _arrays, _integers, _plans, _uploads
from gemmd._connection import Connection
from gemmd._downloads import StreamAnswer
from gemmd._options import Activation, LinearOptions, Options, Precision
from gemmd._progress import Progress
from gemmd._results import Result, StoredTensor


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
    arrays, foreign = [], []
    for name, value in (("a", a), ("b", b), ("c", c), ("bias", bias)):
        if type(value) is StoredTensor:
            operands[name] = value
            outlines.append(value)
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

    if plan.chunked:
        data = {field.path: (array, field.dtype) for field, array in zip(plan.fields, arrays, strict=True)}
        chunks, answer = _uploads.chunks("matmul", plan.request, data, progress), StreamAnswer()
        await self._stream("MatmulStream", chunks, answer.receive)
        product, response = answer.product()
    else:
        parts: list[Any] = [plan.request]
        for index, field in enumerate(plan.fields):
            parts += field.tag, np.ascontiguousarray(arrays[index], field.dtype)
        product, response = plan.answers.read(await self._call("Matmul", b"".join(parts)))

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
