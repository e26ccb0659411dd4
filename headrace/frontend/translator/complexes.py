"""Complex arithmetic, on pairs of floats."""

from __future__ import annotations

from headrace.frontend.translator import numbers
from headrace.frontend.translator.context import Context
from headrace.frontend.translator.values import Value, number
from headrace.frontend.types import ScalarType
from headrace.ir.build import const
from headrace.ir.nodes import Expr


def binary(cx: Context, name: str, x: Value, y: Value, common: ScalarType) -> Value:
    code = cx.code
    halves = (*numbers.parts(cx, x, common), *numbers.parts(cx, y, common))
    if name in ("add", "sub"):
        return number(common, code.op(name, *halves[::2]), code.op(name, *halves[1::2]))
    a, b, c, d = map(code.shared, halves)
    cx.unit.formulas[code.loc] = "complex arithmetic"
    if name == "mul":
        real = code.op("sub", code.op("mul", a, c), code.op("mul", b, d))
        return number(common, real, code.op("add", code.op("mul", a, d), code.op("mul", b, c)))
    if name != "truediv":
        raise cx.error("this operator does not take complex numbers")
    if common.weak:
        code.check("division by zero", numbers.truth(cx, number(common, c, d)))
    return number(common, *_quotient(cx, a, b, c, d))


def _quotient(cx: Context, a: Expr, b: Expr, c: Expr, d: Expr) -> tuple[Expr, Expr]:
    """(a + bi) / (c + di) by Smith's method, which squares nothing and so overflows late."""
    code = cx.code
    is_wide = code.shared(code.op("ge", code.op("fabs", c), code.op("fabs", d)))

    def pick(wide: Expr, tall: Expr) -> Expr:
        return code.op("select", is_wide, wide, tall)

    zero = const(0, a.type)
    large, small = code.shared(pick(c, d)), code.shared(pick(d, c))
    is_zero = code.shared(code.op("and", is_wide, code.op("eq", large, zero)))
    ratio = code.shared(code.op("select", is_zero, zero, code.op("div", small, large)), "ratio")
    divisor = code.op("select", is_zero, zero, code.op("add", large, code.op("mul", small, ratio)))
    scale = code.shared(code.op("div", const(1, a.type), divisor), "scale")
    a_ratio, b_ratio = code.shared(code.op("mul", a, ratio)), code.shared(code.op("mul", b, ratio))
    real = code.op("add", pick(a, a_ratio), pick(b_ratio, b))
    imaginary = code.op("sub", pick(b, b_ratio), pick(a_ratio, a))
    return code.op("mul", real, scale), code.op("mul", imaginary, scale)
