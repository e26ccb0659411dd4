"""Which operators of a source program count as its arithmetic."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.operators import OPERATORS
from headrace.ir.walk import expressions, operands
from headrace.passes.counting.flow import Flow, Node, fields, value_operands

_FREE_UNITS = frozenset({"negate", "logic", "shift", "compare", "select", "convert", "wire", "round"})


class Kind(NamedTuple):
    unit: str  # as in `Operator.unit`
    is_float: bool
    bits: int


@dataclass
class Tally:
    """What a statement always does, and what only the chosen side of a selection does."""

    always: Counter[Kind] = field(default_factory=Counter)
    choices: list[tuple[ir.Expr, Tally, Tally]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.always or self.choices)

    def conditions(self) -> Iterator[ir.Expr]:
        for condition, *sides in self.choices:
            yield condition
            for side in sides:
                yield from side.conditions()


def tally(flow: Flow, function: ir.Function, statement: ir.Stmt) -> Tally:
    """Float operations count if they bear on a result. Integer ones must be part of its value."""
    found = Tally()
    if isinstance(statement, ir.If | ir.Loop):
        for expr in expressions(statement) if statement in flow.live else ():
            _add(found, expr, in_result=False)
    for node, value in _definitions(function, statement):
        if node in flow.live:
            _add(found, value, in_result=node in flow.in_results)
            for index in statement.indices if isinstance(statement, ir.Store) else ():
                _add(found, index, in_result=False)
    return found


def _definitions(function: ir.Function, statement: ir.Stmt) -> list[tuple[Node, ir.Expr]]:
    match statement:
        case ir.Assign():
            return [((function, statement.target.name), statement.value)]
        case ir.Store():
            return [((function, statement.array.name), statement.value)]
        case ir.Put():
            pairs = zip(fields(function, statement.stream), statement.values, strict=True)
            return [(node, value) for node, value in pairs if not isinstance(value, ir.Array)]
    return []


def _add(found: Tally, expr: ir.Expr, in_result: bool) -> None:
    if isinstance(expr, ir.Op) and expr.name == "select":
        condition, sides = expr.operands[0], (Tally(), Tally())
        _add(found, condition, in_result=False)
        for side, value in zip(sides, expr.operands[1:], strict=True):
            _add(side, value, in_result)
        if any(sides):
            found.choices.append((condition, *sides))
        return
    if isinstance(expr, ir.Op) and (expr.type.is_float or (in_result and expr.type.is_integer)):
        unit = OPERATORS[expr.name].unit
        if unit not in _FREE_UNITS or expr.name in ("min", "max"):
            bits = expr.type.bits if expr.type.is_float else max(map(_bits, expr.operands))
            found.always[Kind(unit, expr.type.is_float, bits)] += 1
    for operand in operands(expr):
        _add(found, operand, in_result and any(operand is each for each in value_operands(expr)))


def _bits(expr: ir.Expr) -> int:
    """Of an integer before it was widened."""
    if isinstance(expr, ir.Const):
        return max(int(expr.value).bit_length(), 1)
    if isinstance(expr, ir.Op) and expr.name == "cast" and not expr.operands[0].type.is_float:
        return min(expr.type.bits, _bits(expr.operands[0]))
    return expr.type.bits
