"""The functions of `math` and NumPy that `float_parts` computes, with their types and their errors."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from headrace.frontend.translator import float_parts, numbers
from headrace.frontend.translator.context import Context, Handler
from headrace.frontend.translator.mathematics import loop_type, numpy_extreme
from headrace.frontend.translator.values import Value, number
from headrace.frontend.types import PY_FLOAT, PY_INT, ScalarType, bool_, f16, f32, i32
from headrace.ir.build import const
from headrace.ir.nodes import Expr


def _floats(cx: Context, ufunc: Any, *arguments: Value) -> tuple[ScalarType, list[Expr]]:
    """In the type that `ufunc` computes in, or as Python's floats if there is none."""
    kind = loop_type(cx, ufunc, arguments) if ufunc else PY_FLOAT
    if kind.kind != "f":
        raise cx.error(f"np.{ufunc.__name__} of {kind} is not supported")
    return kind, [cx.code.shared(numbers.expr_of(cx, each, kind)) for each in arguments]


def _modf(ufunc: Any, cx: Context, value: Value) -> Value:
    kind, (x,) = _floats(cx, ufunc, value)
    return tuple(number(kind, part) for part in float_parts.modf(cx.code, x))


def _frexp(ufunc: Any, cx: Context, value: Value) -> Value:
    kind, (x,) = _floats(cx, ufunc, value)
    mantissa, exponent = float_parts.frexp(cx.code, x)
    whole = i32 if ufunc else PY_INT
    return number(kind, mantissa), number(whole, cx.code.cast(exponent, whole.part))


def _math_ldexp(cx: Context, value: Value, exponent: Value) -> Value:
    code, (kind, (x,)) = cx.code, _floats(cx, None, value)
    result = code.shared(float_parts.ldexp(code, x, numbers.index_of(cx, exponent, "the exponent")))
    stays_finite = code.op("eq", *(float_parts.is_finite(code, each) for each in (x, result)))
    code.check("math.ldexp of {} overflows", stays_finite, values=(x,))
    return number(kind, result)


def _numpy_ldexp(cx: Context, value: Value, exponent: Value) -> Value:
    kind = loop_type(cx, np.ldexp, (value, exponent))
    x, power = numbers.expr_of(cx, value, kind), numbers.index_of(cx, exponent, "the exponent")
    return number(kind, float_parts.ldexp(cx.code, x, power))


def _nextafter(ufunc: Any, cx: Context, value: Value, toward: Value) -> Value:
    kind, (x, y) = _floats(cx, ufunc, value, toward)
    if kind is f16:  # NumPy's own, which goes from one zero to the other unlike C's
        y = cx.code.op("select", cx.code.op("eq", x, y), x, y)
    return number(kind, float_parts.nextafter(cx.code, x, y))


def _remainder(cx: Context, value: Value, divisor: Value) -> Value:
    code, (kind, (x, y)) = cx.code, _floats(cx, None, value, divisor)
    result = code.shared(float_parts.remainder(code, x, y))
    is_defined = code.op("eq", result, result)
    for operand in (x, y):
        is_defined = code.op("or", is_defined, code.op("ne", operand, operand))
    code.check("math.remainder is not defined for {} and {}", is_defined, values=(x, y))
    return number(kind, result)


def _signbit(cx: Context, value: Value) -> Value:
    return number(bool_, float_parts.signbit(cx.code, *_floats(cx, np.signbit, value)[1]))


def _reciprocal(cx: Context, value: Value) -> Value:
    kind, (x,) = _floats(cx, np.reciprocal, value)
    return number(kind, cx.code.op("div", const(1, x.type), x))


def _angle(ufunc: Any, cx: Context, value: Value) -> Value:
    """A product with NumPy's own factor, which it rounds in the type that it computes in."""
    kind, (x,) = _floats(cx, ufunc, value)
    code, wide = cx.code, f32 if kind is f16 else kind
    factor = const(float(ufunc(wide(1))), wide.part)
    return number(kind, code.cast(code.op("mul", code.cast(x, wide.part), factor), kind.part))


def _extreme_number(name: str, cx: Context, a: Value, b: Value) -> Value:
    """`np.fmin` or `np.fmax`: a NaN only if both are."""
    if loop_type(cx, np.fmin, (a, b)).kind != "f":
        return numpy_extreme(name, cx, a, b)
    code, (kind, (x, y)) = cx.code, _floats(cx, np.fmin, a, b)
    is_first = code.op("or", code.op("lt" if name == "min" else "gt", x, y), code.op("ne", y, y))
    return number(kind, code.op("select", is_first, x, y))


SCALAR: dict[Callable[..., Any], Handler] = {
    math.modf: partial(_modf, None),
    math.frexp: partial(_frexp, None),
    math.ldexp: _math_ldexp,
    math.nextafter: partial(_nextafter, None),
    math.remainder: _remainder,
    np.modf: partial(_modf, np.modf),
    np.frexp: partial(_frexp, np.frexp),
}

ELEMENTWISE: dict[Callable[..., Any], Handler] = {
    np.ldexp: _numpy_ldexp,
    np.nextafter: partial(_nextafter, np.nextafter),
    np.signbit: _signbit,
    np.reciprocal: _reciprocal,
    np.fmin: partial(_extreme_number, "min"),
    np.fmax: partial(_extreme_number, "max"),
    **{ufunc: partial(_angle, ufunc) for ufunc in (np.degrees, np.radians, np.rad2deg, np.deg2rad)},
}
