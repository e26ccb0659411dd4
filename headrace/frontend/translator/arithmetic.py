"""Operators on numbers. Constants are computed by Python itself."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace.frontend.fixed.scalars import computes_in_floats
from headrace.frontend.translator import comparisons, complexes, fixed, numbers
from headrace.frontend.translator.context import Context
from headrace.frontend.translator.lanes import counted_loop
from headrace.frontend.translator.values import Num, Value, number
from headrace.frontend.types import PY_BOOL, PY_FLOAT, PY_INT, ScalarType, f32, f64
from headrace.ir.build import FALSE, const
from headrace.ir.nodes import Const, Expr, Var

_BITWISE = ("and", "or", "xor")
_SHIFTS = ("lshift", "rshift")
_CONSTANT_BITS = 1 << 16
_MULTIPLIED_EXPONENTS = 1 << 16


def python_operator(name: str) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(operator, f"__{name}__")
    return function


def binary(cx: Context, name: str, a: Value, b: Value) -> Value:
    """`name` is that of the `operator` module, without underscores."""
    if "x" in (numbers.type_of(cx, a).kind, numbers.type_of(cx, b).kind):
        return _of_any_width(cx, name, a, b)
    a, b = _as_numpy_sees(cx, a, b), _as_numpy_sees(cx, b, a)
    if name in comparisons.NAMES:
        return comparisons.compare(cx, name, a, b)
    left, right = numbers.type_of(cx, a), numbers.type_of(cx, b)
    if name in ("pow", "lshift") and left.weak and right.weak:
        a, b = numbers.known(cx, a), numbers.known(cx, b)  # so that a constant may pass 64 bits
    is_folded = not isinstance(a, Num) and not isinstance(b, Num)
    if (
        left.kind == right.kind == "b"
        and name not in _BITWISE
        and not (is_folded and left.weak and right.weak)
    ):
        raise cx.error("arithmetic between two bools is not supported", "Convert one, as in int(a) + int(b).")
    common = _result_type(name, left, right)
    if is_folded:
        return _folded(cx, name, a, b, common)
    if name in (*_BITWISE, *_SHIFTS) and common.kind in "fc":
        raise cx.error(f"this operator needs integers, and {left} with {right} gives {common}")
    if name == "pow":
        return _power(cx, a, b, common)
    if common.kind == "c":
        return complexes.binary(cx, name, a, b, common)
    if name == "truediv" and left is right is PY_INT:
        x, y = numbers.as_float(cx, a), numbers.as_float(cx, b)
    else:
        x, y = numbers.expr_of(cx, a, common), numbers.expr_of(cx, b, common)
    if name in ("truediv", "floordiv", "mod") and (common.weak or common.kind != "f"):
        y = _divisor(cx, y, b)
    if name in _SHIFTS and common.weak:
        y = _not_negative(cx, y, "the shift count {} is negative")
    return number(common, cx.code.op("div" if name == "truediv" else name, x, y))


def _of_any_width(cx: Context, name: str, a: Value, b: Value) -> Value:
    if name == "pow":
        return fixed.power(cx, a, numbers.known(cx, b))
    if not computes_in_floats(name, numbers.type_of(cx, a), numbers.type_of(cx, b)):
        return fixed.binary(cx, name, a, b)
    a, b = (numbers.convert(cx, x, PY_FLOAT) if numbers.type_of(cx, x).kind == "x" else x for x in (a, b))
    result = binary(cx, name, a, b)
    return numbers.convert(cx, result, numbers.type_of(cx, result).sized)


def _as_numpy_sees(cx: Context, value: Value, other: Value) -> Value:
    """Only Python's own numbers adopt a NumPy operand's type. A subclass, such as an IntEnum, does not."""
    if isinstance(value, Num | np.generic) or type(value) in (bool, int, float, complex):
        return value
    return (
        value
        if numbers.type_of(cx, other).weak
        else numbers.convert(cx, value, numbers.type_of(cx, value).sized)
    )


def _result_type(name: str, left: ScalarType, right: ScalarType) -> ScalarType:
    common = numbers.operator_type(left, right)
    if name == "truediv" and common.kind in "biu":
        return PY_FLOAT if common.weak else f64
    return common


def _folded(cx: Context, name: str, a: Any, b: Any, common: ScalarType) -> Value:
    if name in ("truediv", "floordiv", "mod") and b == 0 and (common.weak or common.kind in "iu"):
        cx.code.check("division by zero", FALSE)
        return common(0)
    if common is PY_INT and name in ("pow", "lshift", "mul"):
        size = int(a).bit_length()
        growth = {"pow": (size - 1) * b, "lshift": size and b, "mul": size + int(b).bit_length()}[name]
        if growth > _CONSTANT_BITS:
            raise cx.error(f"this constant has more than {_CONSTANT_BITS} bits, which is the limit")
    with cx.reporting(), np.errstate(all="ignore"):
        return python_operator(name)(a, b)


def _divisor(cx: Context, divisor: Expr, original: Value) -> Expr:
    is_integer = isinstance(original, Num) and not original.expr.type.is_float
    if is_integer and not cx.code.bounds(original.expr).holds(0):
        return divisor
    divisor = numbers.checkable(cx, divisor)
    cx.code.check("division by zero", cx.code.op("ne", divisor, const(0, divisor.type)))
    return divisor


def _not_negative(cx: Context, expr: Expr, message: str) -> Expr:
    if cx.code.bounds(expr).low < 0:
        expr = numbers.checkable(cx, expr)
        cx.code.check(message, cx.code.op("ge", expr, const(0, expr.type)), values=(expr,))
    return expr


def _power(cx: Context, a: Value, b: Value, common: ScalarType) -> Value:
    code = cx.code
    b = numbers.known(cx, b)
    is_whole = not isinstance(b, Num) and numbers.type_of(cx, b).kind in "biu"
    if is_whole and abs(int(b)) <= _MULTIPLIED_EXPONENTS and (b >= 0 or common.weak or common.kind in "fc"):
        if b < 0 and common is PY_INT:
            common = PY_FLOAT
        numbers.parts(cx, b, common)  # it too must fit
        if common.kind in "fc" and b not in (0, 1):
            cx.unit.formulas[code.loc] = "a power"
        product = _multiplied(cx, numbers.convert(cx, a, common), abs(int(b)), common)
        return binary(cx, "truediv", common(1), product) if b < 0 else product
    if common.kind == "c":
        raise cx.error("a complex power needs a constant integer exponent")
    x, y = numbers.expr_of(cx, a, common), numbers.expr_of(cx, b, common)
    if common.kind != "f":
        return number(
            common, _integer_power(cx, x, _not_negative(cx, y, "an integer to the negative power {}"))
        )
    return number(common, real_power(cx, x, y) if common.weak else code.op("pow", x, y))


def real_power(cx: Context, x: Expr, y: Expr) -> Expr:
    """Python's power of floats, which has no real value in some cases where C's gives a NaN."""
    code = cx.code
    x, y, zero = code.shared(x), code.shared(y), const(0, x.type)
    is_complex = code.op("and", code.op("lt", x, zero), code.op("gt", y, code.op("floor", y)))
    is_infinite = code.op("and", code.op("eq", x, zero), code.op("lt", y, zero))
    if not (isinstance(x, Const) and x.value > 0):
        is_real = code.op("not", code.op("or", is_complex, is_infinite))
        code.check("{} to the power {} is not a real number", is_real, values=(x, y))
    return code.op("pow", x, y)


def _multiplied(cx: Context, base: Num, exponent: int, common: ScalarType) -> Value:
    if exponent == 1:
        return base
    base = Num(common, tuple(map(cx.code.shared, base.parts)))
    if exponent == 0:
        return common(1)
    half = _multiplied(cx, base, exponent // 2, common)
    half = Num(common, tuple(map(cx.code.shared, half.parts)))
    square = binary(cx, "mul", half, half)
    return binary(cx, "mul", square, base) if exponent % 2 else square


def _integer_power(cx: Context, base: Expr, exponent: Expr) -> Expr:
    code, scalar = cx.code, base.type
    one = const(1, scalar)
    if base == const(2, scalar):
        return code.op("lshift", one, exponent)
    product, square, rest = (Var(code.name(stem), scalar) for stem in ("power", "square", "exponent"))
    for target, value in ((product, one), (square, base), (rest, exponent)):
        code.assign(target, value)
    with counted_loop(cx, const(code.bounds(exponent).high.bit_length()), "bit"):
        is_odd = code.op("ne", code.op("and", rest, one), const(0, scalar))
        code.assign(product, code.op("select", is_odd, code.op("mul", product, square), product))
        code.assign(square, code.op("mul", square, square))
        code.assign(rest, code.op("shr", rest, one))
    return product


def unary(cx: Context, name: str, value: Value) -> Value:
    """`neg`, `pos`, `invert` or `abs`."""
    kind = numbers.type_of(cx, value)
    if not isinstance(value, Num):
        with cx.reporting(), np.errstate(all="ignore"):
            return python_operator(name)(value)
    if kind.kind == "x":
        return fixed.unary(cx, name, value)
    if kind is PY_BOOL:
        return unary(cx, name, numbers.convert(cx, value, PY_INT))
    if (name == "invert" and kind.kind in "fc") or (name in ("neg", "pos") and kind.kind == "b"):
        raise cx.error(f"this operator does not take a {kind}")
    if name == "pos" or (name == "abs" and kind.kind in "bu"):
        return value
    if name == "abs" and kind.kind == "c":
        return Num(half_type(kind), (cx.code.op("hypot", *value.parts),))
    primitive = {"neg": "neg", "invert": "not", "abs": "fabs" if kind.kind == "f" else "abs"}[name]
    return Num(kind, tuple(cx.code.op(primitive, part) for part in value.parts))


def half_type(whole: ScalarType) -> ScalarType:
    """The type of a complex number's real part."""
    return PY_FLOAT if whole.weak else f32 if whole.part == f32.part else f64
