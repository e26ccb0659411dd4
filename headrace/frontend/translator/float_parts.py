"""The exact functions that take a float apart or step along its bits, spelled in the IR's operators."""

from __future__ import annotations

import math

from headrace.frontend.translator.builder import Builder
from headrace.ir.build import const
from headrace.ir.nodes import Expr
from headrace.ir.types import F64, I64, SCALARS

_FRACTION_BITS, _BIAS = 52, 1023  # of a double, which holds every narrower float
_LEAST_NORMAL = 2.0 ** (1 - _BIAS)


def _with(code: Builder, name: str, x: Expr, constant: float) -> Expr:
    return code.op(name, x, const(constant, x.type))


def is_finite(code: Builder, x: Expr) -> Expr:
    return _with(code, "lt", code.op("fabs", x), math.inf)


def signbit(code: Builder, x: Expr) -> Expr:
    return _with(code, "lt", code.op("copysign", const(1, x.type), x), 0)


def modf(code: Builder, x: Expr) -> tuple[Expr, Expr]:
    x = code.shared(x)
    whole = code.shared(code.op("trunc", x))
    fraction = code.op("select", code.op("eq", x, whole), const(0, x.type), code.op("sub", x, whole))
    return code.op("copysign", fraction, x), whole


def frexp(code: Builder, x: Expr) -> tuple[Expr, Expr]:
    """The exponent is an i64."""
    wide = code.shared(code.cast(x, F64))
    is_tiny = code.shared(_with(code, "lt", code.op("fabs", wide), _LEAST_NORMAL))
    normal = code.op("select", is_tiny, _with(code, "mul", wide, 2.0**64), wide)
    bits = code.shared(code.op("bitcast", normal, result=I64))
    field = _with(code, "and", _with(code, "shr", bits, _FRACTION_BITS), 0x7FF)
    exponent = code.op("sub", field, code.op("select", is_tiny, const(_BIAS - 1 + 64), const(_BIAS - 1)))
    cleared = _with(code, "and", bits, ~(0x7FF << _FRACTION_BITS))
    mantissa = code.op("bitcast", _with(code, "or", cleared, (_BIAS - 1) << _FRACTION_BITS), result=F64)
    splits = code.shared(code.op("and", is_finite(code, wide), _with(code, "ne", wide, 0)))
    return (
        code.cast(code.op("select", splits, mantissa, wide), x.type),
        code.op("select", splits, exponent, const(0)),
    )


def ldexp(code: Builder, x: Expr, exponent: Expr) -> Expr:
    """Scales the mantissa by two normal powers of two. The first product is exact, so it rounds once."""
    mantissa, own = frexp(code, code.cast(x, F64))
    total = code.shared(_clamped(code, code.op("add", own, _clamped(code, exponent, 1 << 12)), 2000))
    half = code.shared(_with(code, "shr", total, 1))
    for part in (half, code.op("sub", total, half)):
        power = _with(code, "shl", _with(code, "add", part, _BIAS), _FRACTION_BITS)
        mantissa = code.op("mul", mantissa, code.op("bitcast", power, result=F64))
    return code.cast(mantissa, x.type)


def _clamped(code: Builder, value: Expr, most: int) -> Expr:
    return _with(code, "min", _with(code, "max", value, -most), most)


def nextafter(code: Builder, x: Expr, toward: Expr) -> Expr:
    x, toward, integer = code.shared(x), code.shared(toward), SCALARS[f"i{x.type.bits}"]
    bits = code.shared(code.op("bitcast", x, result=integer))
    is_rising = code.shared(code.op("lt", x, toward))
    shrinks = code.op("eq", is_rising, _with(code, "lt", x, 0))
    step = code.op("select", shrinks, const(-1, integer), const(1, integer))
    from_zero = code.op("select", is_rising, const(1, integer), const(integer.lowest + 1, integer))
    moved = code.op("select", _with(code, "eq", x, 0), from_zero, code.op("add", bits, step))
    moves = code.op("or", is_rising, code.op("gt", x, toward))
    stays = code.op("select", code.op("ne", x, x), x, toward)
    return code.op("select", moves, code.op("bitcast", moved, result=x.type), stays)


def remainder(code: Builder, x: Expr, y: Expr) -> Expr:
    """IEEE's: what is left by the nearest multiple of `y`, and on a tie by the even one."""
    x = code.shared(x)
    size, unit = code.shared(code.op("fabs", x)), code.shared(code.op("fabs", y))
    above = code.shared(code.op("fmod", size, unit))
    below = code.shared(code.op("sub", unit, above))
    is_odd = code.op("gt", code.op("fmod", size, code.op("add", unit, unit)), unit)
    is_next = code.op("or", code.op("gt", above, below), code.op("and", code.op("eq", above, below), is_odd))
    nearest = code.op("select", is_next, code.op("neg", below), above)
    return code.op("select", signbit(code, x), code.op("neg", rest := code.shared(nearest)), rest)
