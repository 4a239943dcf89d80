"""Multiplies integers wider than int8, which the server does not, as float64 where that is provably exact."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemmd._error import invalid
from gemmd._options import Options
from gemmd._results import StoredTensor

Operands = dict[str, NDArray[Any] | StoredTensor]

# Every integer up to here is a float64, so sums that stay within it are exact in any order.
_EXACT_UP_TO = 2**53
_STORED_MAGNITUDES = {"int8": 2**7, "int32": 2**31}


def is_wide(name: str, dtype: np.dtype[Any]) -> bool:
    """Whether the server would refuse these integers. It takes int8 anywhere, and int32 as an addend."""
    return dtype.kind in "iu" and dtype != np.int8 and (dtype != np.int32 or name in ("a", "b"))


def prove_exact(wide: str, operands: Operands, options: Options) -> None:
    """Raises, blaming the operand named `wide`, unless float64 gives the exact integer result."""
    if doubt := _doubt(operands, options):
        raise invalid(
            f"{wide} is {operands[wide].dtype}, which is used only where the result is provably exact, "
            f"but {doubt}; cast it to float64 to accept rounding"
        )


def _doubt(operands: Operands, options: Options) -> str | None:
    """Why the result might be rounded, if it might."""
    if options.keep:
        return "a result that is kept would be float64"
    if not options.keep_integers():
        return "alpha, beta, out_dtype, quantize_activations and every activation but relu can round"
    largest = {}
    for name, operand in operands.items():
        if (magnitude := _magnitude(operand)) is None:
            return f"{name} does not hold plain integers"
        largest[name] = magnitude
    bound = options.terms(operands["a"].shape) * largest.pop("a") * largest.pop("b") + sum(largest.values())
    return f"a sum could reach {bound:.3g}, which is past 2**53" if bound > _EXACT_UP_TO else None


def _magnitude(operand: NDArray[Any] | StoredTensor) -> int | None:
    """A bound on the elements' absolute values, or None if they need not be integers."""
    if isinstance(operand, StoredTensor):
        return None if operand.quantized else _STORED_MAGNITUDES.get(operand.dtype)
    if operand.dtype.kind not in "iu":
        return None
    return max(int(operand.max(initial=0)), -int(operand.min(initial=0)))
