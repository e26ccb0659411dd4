"""Every operator, defined once: its typing, its value, and the hardware unit that it needs.

Back ends see only primitive operators. The others carry Python's or NumPy's meaning until a pass
lowers them. Operands all have one type, except where the typing says otherwise.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from headrace.ir.types import BOOL, SCALARS, Number, Scalar

Typing = Literal["same", "compare", "select", "convert", "reinterpret"]

_INTEGERS = frozenset({"int", "uint"})
_FLOATS = frozenset({"float"})
_NUMBERS = _INTEGERS | _FLOATS
_BITS = _INTEGERS | {"bool"}
_ANY = _NUMBERS | _BITS


@dataclass(frozen=True)
class Operator:
    name: str
    arity: int
    kinds: frozenset[str]  # of the operands
    unit: str  # the hardware that computes it
    function: Callable[..., Any] | None  # on NumPy scalars; None where only the C library decides
    typing: Typing = "same"
    primitive: bool = True

    def accepts(self, operands: Sequence[Scalar], result: Scalar) -> bool:
        if len(operands) != self.arity:
            return False
        if self.typing == "select":
            return tuple(operands) == (BOOL, result, result)
        first = operands[0]
        if first.kind not in self.kinds or any(other != first for other in operands):
            return False
        if self.typing == "reinterpret":
            return result.bits == first.bits
        return self.typing == "convert" or result == (BOOL if self.typing == "compare" else first)

    def fold(self, values: Sequence[Number], operand: Scalar, result: Scalar) -> Number | None:
        """The value on constants, or None where it is undefined or left to the C library."""
        if self.typing == "select":
            return values[1] if values[0] else values[2]
        if self.typing == "convert":
            return _convert(values[0], operand, result)
        if operand.is_integer and result.is_integer and str(operand) not in SCALARS:
            return self._fold_integers([int(value) for value in values], result)
        if self.typing == "compare" and self.function and operand.is_integer:
            return bool(self.function(*values))
        with np.errstate(all="ignore"):
            scalars = [operand.dtype.type(value) for value in values]
            if self.typing == "reinterpret":
                # A Python float need not keep a NaN's bits.
                value = scalars[0].view(result.dtype).item()
                return None if math.isnan(value) else value
            value = self.function(*scalars) if self.function else None
        return None if value is None else result.wrap(value)

    def _fold_integers(self, values: list[int], result: Scalar) -> Number | None:
        """In Python's integers, which have any width."""
        if self.unit == "shift" and not 0 <= values[1] < result.bits:
            return None
        value = self.function(*values) if self.function else values[0]
        return None if value is None else result.wrap(value)


def _convert(value: Number, source: Scalar, result: Scalar) -> Number | None:
    if source.is_float and result.is_integer:
        fits = math.isfinite(value) and result.lowest <= int(value) <= result.highest
        return int(value) if fits else None
    if not source.is_float and not result.is_float:
        return result.wrap(value)
    with np.errstate(all="ignore"):
        converted: Number = source.dtype.type(value).astype(result.dtype).item()
    return converted


def _quotient(a: Any, b: Any) -> int | None:
    return None if b == 0 else abs(int(a)) // abs(int(b)) * (1 if (a < 0) == (b < 0) else -1)


def _remainder(a: Any, b: Any) -> int | None:
    quotient = _quotient(a, b)
    return None if quotient is None else int(a) - quotient * int(b)


def _dividing(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: None if isinstance(b, int | np.integer) and b == 0 else function(a, b)


HALF_OPERATORS = frozenset({
    "add", "sub", "mul", "div", "neg", "select", "cast", "bitcast", "min", "max",
    "eq", "ne", "lt", "le", "gt", "ge",
})  # fmt: skip
"""Those that back ends have for f16. NumPy computes the others in f32, and so does the front end."""

LIBRARY_FUNCTIONS = {
    **dict.fromkeys(("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "erf", "erfc"), 1),
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan"), 1),
    **dict.fromkeys(("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"), 1),
    **dict.fromkeys(("pow", "atan2", "hypot"), 2),
}
"""Functions of <cmath> that are not exactly rounded, with their arities."""

_TABLE = (
    # Integers wrap. Floats round to nearest, and are never fused.
    Operator("add", 2, _NUMBERS, "add", operator.add),
    Operator("sub", 2, _NUMBERS, "add", operator.sub),
    Operator("mul", 2, _NUMBERS, "mul", operator.mul),
    Operator("neg", 1, _NUMBERS, "negate", operator.neg),
    Operator("div", 2, _FLOATS, "div", operator.truediv),
    # A product with a constant, normal power of two of either sign, which needs no multiplier.
    Operator("scale", 2, _FLOATS, "scale", operator.mul),
    # As in C: toward zero. The divisor is not 0, nor -1 under the lowest integer.
    Operator("quot", 2, _INTEGERS, "div", _quotient),
    Operator("rem", 2, _INTEGERS, "div", _remainder),
    Operator("and", 2, _BITS, "logic", operator.and_),
    Operator("or", 2, _BITS, "logic", operator.or_),
    Operator("xor", 2, _BITS, "logic", operator.xor),
    Operator("not", 1, _BITS, "logic", operator.invert),
    # The count is at least 0 and under the width. `shr` keeps the sign of a signed type.
    Operator("shl", 2, _INTEGERS, "shift", operator.lshift),
    Operator("shr", 2, _INTEGERS, "shift", operator.rshift),
    *(
        Operator(name, 2, _ANY, "compare", getattr(operator, name), "compare")
        for name in ("eq", "ne", "lt", "le", "gt", "ge")
    ),
    Operator("select", 3, _ANY, "select", None, "select"),
    # Integers wrap, anything but zero is true, and a float goes toward zero into an integer that holds it.
    Operator("cast", 1, _ANY, "convert", None, "convert"),
    Operator("bitcast", 1, _NUMBERS, "wire", None, "reinterpret"),
    # Exact functions of <cmath>, under their names there.
    Operator("fabs", 1, _FLOATS, "wire", np.fabs),
    Operator("copysign", 2, _FLOATS, "wire", np.copysign),
    Operator("sqrt", 1, _FLOATS, "sqrt", np.sqrt),
    Operator("fmod", 2, _FLOATS, "fmod", np.fmod),
    *(Operator(name, 1, _FLOATS, "round", getattr(np, name)) for name in ("floor", "ceil", "trunc", "rint")),
    *(Operator(name, arity, _FLOATS, name, None) for name, arity in LIBRARY_FUNCTIONS.items()),
    # NumPy's meaning. An integer divisor is not 0; a shift count may be anything.
    Operator("floordiv", 2, _NUMBERS, "div", _dividing(operator.floordiv), primitive=False),
    Operator("mod", 2, _NUMBERS, "div", _dividing(operator.mod), primitive=False),
    Operator("lshift", 2, _INTEGERS, "shift", operator.lshift, primitive=False),
    Operator("rshift", 2, _INTEGERS, "shift", operator.rshift, primitive=False),
    Operator("abs", 1, _NUMBERS, "negate", abs, primitive=False),
    # Python's meaning: the first operand on a tie or a NaN.
    Operator("min", 2, _ANY, "compare", min, primitive=False),
    Operator("max", 2, _ANY, "compare", max, primitive=False),
)

OPERATORS = {entry.name: entry for entry in _TABLE}
