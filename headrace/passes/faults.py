"""Which expressions may fault, and the checks that keep the faults of accesses that a pass takes away."""

from __future__ import annotations

from collections.abc import Sequence, Set

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import const, op
from headrace.ir.walk import subexpressions

_PARTIAL = ("quot", "rem", "floordiv", "mod", "shl", "shr")


def may_fault(expr: ir.Expr) -> bool:
    """Whether it is defined only where the program's own checks and conditions let it run.
    Its operands are not looked into."""
    if not isinstance(expr, ir.Op):
        return isinstance(expr, ir.Load)
    first, last = expr.operands[0], expr.operands[-1]
    if expr.name == "cast":
        return first.type.is_float and expr.type.is_integer
    is_safe = expr.type.is_float or (isinstance(last, ir.Const) and last.value > 0)
    return expr.name in _PARTIAL and not is_safe


def is_harmless(expr: ir.Expr) -> bool:
    """Whether it has a value whatever its variables hold, so that it may be computed anywhere."""
    return not any(map(may_fault, subexpressions(expr)))


def is_steady(expr: ir.Expr, changing: Set[ir.Var] = frozenset()) -> bool:
    """Whether any task may work it out at any time: harmless integer logic that reads none of these."""
    return not any(may_fault(part) or part.type.is_float or part in changing for part in subexpressions(expr))


def range_check(condition: ir.Expr, array: ir.Array, axis: int, index: ir.Expr, loc: Loc) -> ir.Check:
    """Unless `condition` holds, blames `index` in the simulator's own words."""
    name = array.name.replace("{", "{{").replace("}", "}}")
    place = f"axis {axis % len(array.shape)} of " * (len(array.shape) > 1) + f"`{name}`"
    message = f"index {{}} is out of range for {place}, of size {{}}"
    return ir.Check(condition, message, (index, array.extents[axis]), False, loc)


def index_check(array: ir.Array, axis: int, index: ir.Expr, loc: Loc) -> ir.Check:
    """The fault of an access to `array` that no longer stands here."""
    limits = op("ge", index, const(0), loc=loc), op("lt", index, array.extents[axis], loc=loc)
    return range_check(op("and", *limits, loc=loc), array, axis, index, loc)


def index_checks(array: ir.Array, indices: Sequence[ir.Expr], loc: Loc) -> list[ir.Check]:
    return [index_check(array, axis, index, loc) for axis, index in enumerate(indices)]
