"""Two 32-bit values in one word, since a URAM gives a whole word of 72 bits to each element."""

from __future__ import annotations

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import cast, const, op
from headrace.ir.types import U32, U64, Scalar


def paired(low: ir.Expr, high: ir.Expr, loc: Loc) -> ir.Expr:
    first, second = (cast(_as(half, U32, loc), U64, loc) for half in (low, high))
    return op("or", first, op("shl", second, const(32, U64), loc=loc), loc=loc)


def halves(pair: ir.Expr, element: Scalar, loc: Loc) -> list[ir.Expr]:
    return [
        _as(cast(part, U32, loc), element, loc) for part in (pair, op("shr", pair, const(32, U64), loc=loc))
    ]


def _as(value: ir.Expr, scalar: Scalar, loc: Loc) -> ir.Expr:
    if value.type.is_float or scalar.is_float:
        return op("bitcast", value, loc=loc, result=scalar)
    return cast(value, scalar, loc)
