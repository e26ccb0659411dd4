"""The scalar functions of `math` and NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from headrace.frontend.translator import arithmetic, comparisons, fixed, numbers
from headrace.frontend.translator.context import Context, Handler
from headrace.frontend.translator.values import Num, Value, map_exprs, number
from headrace.frontend.types import (
    PY_BOOL,
    PY_COMPLEX,
    PY_FLOAT,
    PY_INT,
    ScalarType,
    bool_,
    f16,
    f64,
    scalar_type,
)
from headrace.ir.build import const
from headrace.ir.nodes import Expr
from headrace.ir.operators import LIBRARY_FUNCTIONS

_EXACT = ("sqrt", "fabs", "copysign", "fmod")
_ROUNDING = ("floor", "ceil", "trunc")
_NUMPY_SPELLINGS = {
    **{name: "arc" + name[1:] for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh", "atan2")},
    "pow": "float_power",
}
# Where `math` raises a ValueError, as comparisons of the last argument.
_OUTSIDE_DOMAIN = {
    "sqrt": [("lt", 0)],
    **{name: [("le", 0)] for name in ("log", "log2", "log10")},
    "log1p": [("le", -1)],
    "asin": [("lt", -1), ("gt", 1)],
    "acos": [("lt", -1), ("gt", 1)],
    "acosh": [("lt", 1)],
    "atanh": [("le", -1), ("ge", 1)],
    "fmod": [("eq", 0)],
}


def _math_function(name: str, cx: Context, *arguments: Value) -> Value:
    code = cx.code
    if name == "log" and len(arguments) == 2:
        return arithmetic.binary(cx, "truediv", *(_math_function(name, cx, each) for each in arguments))
    _check_arity(cx, name, arguments, 2 if name in ("copysign", "fmod") else LIBRARY_FUNCTIONS.get(name, 1))
    operands = [numbers.expr_of(cx, argument, PY_FLOAT) for argument in arguments]
    if name == "pow":
        return number(PY_FLOAT, arithmetic.real_power(cx, *operands))
    if name in _OUTSIDE_DOMAIN:
        last = operands[-1] = code.shared(operands[-1])
        outside = (code.op(test, last, const(limit, last.type)) for test, limit in _OUTSIDE_DOMAIN[name])
        code.check(
            f"math.{name} is not defined for {{}}", *(code.op("not", x) for x in outside), values=(last,)
        )
    return number(PY_FLOAT, code.op(name, *operands))


def _check_arity(cx: Context, name: str, arguments: tuple[Value, ...], arity: int) -> None:
    if len(arguments) != arity:
        raise cx.error(
            f"{name}() takes {arity} argument{'s' * (arity > 1)} in a kernel, not {len(arguments)}"
        )


def rounded(name: str, cx: Context, value: Value) -> Value:
    """`math.floor` and its kin, and `round`, which give a Python int."""
    kind = numbers.type_of(cx, value)
    if kind.kind == "x" and isinstance(value, Num):
        return number(PY_INT, fixed.integer(cx, name, value))
    if kind is bool_ and name in ("rint", "trunc"):
        raise cx.error("a NumPy bool cannot be rounded", "Convert it with int().")
    if name in ("floor", "ceil") and not kind.weak and kind.kind in "iu" and kind.part.bits == 64:
        kind = PY_FLOAT  # NumPy's integers have no floor of their own, so `math` makes them floats
    if kind.kind == "f":
        value = number(kind, cx.code.op(name, numbers.expr_of(cx, value, kind)))
    return numbers.convert(cx, value, PY_INT)


def round_(cx: Context, number: Value, ndigits: Value = None) -> Value:
    if ndigits is not None:
        remedy = "Scale it yourself, as in np.rint(x * 100) / 100, or round on the host."
        raise cx.error("round() with a number of digits is not supported at run time", remedy)
    return rounded("rint", cx, number)


def _classify(name: str, result: ScalarType, cx: Context, value: Value) -> Value:
    """`isnan`, `isinf` or `isfinite`."""
    code, kind = cx.code, numbers.plain_type_of(cx, value, name)
    if kind.kind == "c" and result.weak:
        raise cx.error(f"math.{name} does not take a complex number", f"Use np.{name}.")
    if kind.kind not in "fc":
        return result(name == "isfinite")

    def test(part: Expr) -> Expr:
        if name == "isnan":
            return code.op("ne", *[code.shared(part)] * 2)
        return code.op("eq" if name == "isinf" else "lt", code.op("fabs", part), const(math.inf, part.type))

    tests = [test(part) for part in numbers.parts(cx, value, kind)]
    return number(result, code.op("and" if name == "isfinite" else "or", *tests) if tests[1:] else tests[0])


def loop_type(cx: Context, ufunc: Any, arguments: tuple[Value, ...]) -> ScalarType:
    """The type in which NumPy computes the function."""
    _check_arity(cx, ufunc.__name__, arguments, ufunc.nin)
    types = [numbers.plain_type_of(cx, argument, f"np.{ufunc.__name__}") for argument in arguments]
    spellings = [each.constructor if each.weak and each.kind != "b" else each.dtype for each in types]
    with cx.reporting():
        dtype = ufunc.resolve_dtypes((*spellings, *[None] * ufunc.nout))[0]
    found = scalar_type(dtype)
    if found is None:
        cause = f"np.{ufunc.__name__} of {types[0]} gives {dtype}, which is not supported"
        raise cx.error(cause, "Convert the argument, as in f32(x).")
    return found


def _numpy_function(name: str, ufunc: Any, cx: Context, *arguments: Value) -> Value:
    code, kind = cx.code, loop_type(cx, ufunc, arguments)
    if kind.kind == "c" and name == "exp":
        real, angle = map(code.shared, numbers.parts(cx, arguments[0], kind))
        size = code.shared(code.op("exp", real))
        return number(kind, *(code.op("mul", size, code.op(part, angle)) for part in ("cos", "sin")))
    if kind.kind != "f" and kind.kind != "c" and name in _ROUNDING:
        return numbers.convert(cx, arguments[0], kind)
    if kind.kind != "f":
        raise cx.error(f"np.{ufunc.__name__} of {kind} is not supported")
    return number(kind, code.op(name, *(numbers.expr_of(cx, argument, kind) for argument in arguments)))


def _numpy_operator(name: str, ufunc: Any, cx: Context, *arguments: Value) -> Value:
    """A function that is an operator, except that it makes Python's numbers NumPy's."""
    _check_arity(cx, ufunc.__name__, arguments, ufunc.nin)
    types = [numbers.type_of(cx, argument) for argument in arguments]
    if all(each.weak for each in types) or types == [PY_COMPLEX, f64]:
        arguments = tuple(numbers.convert(cx, each, numbers.type_of(cx, each).sized) for each in arguments)
    return (arithmetic.binary if ufunc.nin == 2 else arithmetic.unary)(cx, name, *arguments)


def numpy_extreme(name: str, cx: Context, a: Value, b: Value) -> Value:
    """`np.minimum` or `np.maximum`: a NaN if either is. On a tie, only halves keep the first operand."""
    kinds = [numbers.type_of(cx, each) for each in (a, b)]
    if all(kind.kind != "x" for kind in kinds) and numbers.promoted(*kinds) is f16:
        a, b = b, a
    return _second_on_a_tie(name, cx, a, b)


def _second_on_a_tie(name: str, cx: Context, a: Value, b: Value) -> Value:
    if "x" in (numbers.type_of(cx, a).kind, numbers.type_of(cx, b).kind):
        return comparisons.extreme(cx, name, a, b)
    code, kind = cx.code, loop_type(cx, np.minimum, (a, b))
    a, b = numbers.convert(cx, a, kind), numbers.convert(cx, b, kind)
    if kind.kind != "f":
        return comparisons.extreme(cx, name, a, b)
    x, y = (code.shared(numbers.expr_of(cx, each, kind)) for each in (a, b))
    is_first = code.op("or", code.op("lt" if name == "min" else "gt", x, y), code.op("ne", x, x))
    return number(kind, code.op("select", is_first, x, y))


def _clip(cx: Context, value: Value, low: Value, high: Value) -> Value:
    kind = numbers.plain_type_of(cx, value, "np.clip").sized
    value = numbers.convert(cx, value, kind)
    for name, bound, limit in (("max", low, kind.part.lowest), ("min", high, kind.part.highest)):
        if kind.kind in "iu" and type(bound) is int:
            bound = max(bound, limit) if name == "max" else min(bound, limit)
        if low is not None and high is not None:
            value = _second_on_a_tie(name, cx, bound, value)
        elif bound is not None:  # NumPy then calls `minimum` or `maximum`
            value = numpy_extreme(name, cx, value, bound)
    return value


def _where(cx: Context, condition: Value, a: Value, b: Value) -> Value:
    kind = numbers.promoted(*(numbers.plain_type_of(cx, each, "np.where") for each in (a, b))).sized
    test = cx.code.shared(numbers.truth(cx, condition)) if kind.kind == "c" else numbers.truth(cx, condition)
    pairs = zip(numbers.parts(cx, a, kind), numbers.parts(cx, b, kind), strict=True)
    return number(kind, *(cx.code.op("select", test, *pair) for pair in pairs))


def _sign(cx: Context, value: Value) -> Value:
    code, kind = cx.code, loop_type(cx, np.sign, (value,))
    if kind.kind == "c":
        raise cx.error("np.sign of a complex number is not supported")
    x, zero = code.shared(numbers.expr_of(cx, value, kind)), const(0, kind.part)
    result = code.op("select", code.op("eq", x, zero), zero, x)
    for test, sign in (("lt", -1), ("gt", 1)):
        result = code.op("select", code.op(test, x, zero), const(sign, kind.part), result)
    return number(kind, result)


def _square(cx: Context, value: Value) -> Value:
    if numbers.type_of(cx, value).kind != "x":
        value = numbers.convert(cx, value, loop_type(cx, np.square, (value,)))
    value = map_exprs(value, cx.code.shared)
    return arithmetic.binary(cx, "mul", value, value)


def _numpy_round(cx: Context, value: Value) -> Value:
    kind = numbers.type_of(cx, value).sized
    return (
        numbers.convert(cx, value, kind) if kind.kind in "iu" else _numpy_function("rint", np.rint, cx, value)
    )


def _logical(name: str, cx: Context, *arguments: Value) -> Value:
    _check_arity(cx, f"logical_{name}", arguments, 1 if name == "not" else 2)
    return number(bool_, cx.code.op(name, *(numbers.truth(cx, argument) for argument in arguments)))


def half(name: str, cx: Context, value: Value) -> Value:
    """`.real` or `.imag`."""
    if not isinstance(value, Num):
        return getattr(value, name)
    if value.type.kind == "c":
        return number(arithmetic.half_type(value.type), value.parts[name == "imag"])
    kind = PY_INT if value.type is PY_BOOL else value.type
    return numbers.convert(cx, value, kind) if name == "real" else kind(0)


def conjugate(cx: Context, value: Value) -> Value:
    kind = numbers.type_of(cx, value)
    if kind.kind != "c":
        return half("real", cx, value)
    real, imaginary = numbers.parts(cx, value, kind)
    return number(kind, real, cx.code.op("neg", imaginary))


def _numpy_conjugate(cx: Context, value: Value) -> Value:
    return conjugate(cx, numbers.convert(cx, value, loop_type(cx, np.conjugate, (value,))))


def _scaled(factor: float, cx: Context, value: Value) -> Value:
    return arithmetic.binary(cx, "mul", numbers.convert(cx, value, PY_FLOAT), factor)


_CLASSES = ("isnan", "isinf", "isfinite")
_OPERATORS = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "floordiv": np.floor_divide,
    "mod": np.mod, "pow": np.power, "lshift": np.left_shift, "rshift": np.right_shift, "and": np.bitwise_and,
    "or": np.bitwise_or, "xor": np.bitwise_xor, "neg": np.negative, "abs": np.absolute, "invert": np.invert,
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal,
}  # fmt: skip

MATH: dict[Callable[..., Any], Handler] = {
    **{getattr(math, name): partial(_math_function, name) for name in (*LIBRARY_FUNCTIONS, *_EXACT)},
    **{getattr(math, name): partial(rounded, name) for name in _ROUNDING},
    **{getattr(math, name): partial(_classify, name, PY_BOOL) for name in _CLASSES},
    math.degrees: partial(_scaled, 180 / math.pi),
    math.radians: partial(_scaled, math.pi / 180),
}

NUMPY: dict[Callable[..., Any], Handler] = {
    **{
        ufunc: partial(_numpy_function, name, ufunc)
        for name in (*LIBRARY_FUNCTIONS, *_EXACT, *_ROUNDING, "rint")
        if (ufunc := getattr(np, _NUMPY_SPELLINGS.get(name, name), None))
    },
    **{ufunc: partial(_numpy_operator, name, ufunc) for name, ufunc in _OPERATORS.items()},
    **{getattr(np, name): partial(_classify, name, bool_) for name in _CLASSES},
    **{getattr(np, f"logical_{name}"): partial(_logical, name) for name in ("and", "or", "xor", "not")},
    np.minimum: partial(numpy_extreme, "min"),
    np.maximum: partial(numpy_extreme, "max"),
    np.clip: _clip,
    np.where: _where,
    np.sign: _sign,
    np.square: _square,
    np.round: _numpy_round,
    np.around: _numpy_round,
    np.positive: lambda cx, value: numbers.convert(cx, value, loop_type(cx, np.positive, (value,))),
    np.conjugate: _numpy_conjugate,
    np.real: partial(half, "real"),
    np.imag: partial(half, "imag"),
}
"""These also apply to each element of arrays."""
