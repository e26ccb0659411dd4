"""Roughly how long a loop's floating-point recurrences take, which tells whether interleaving pays."""

from __future__ import annotations

from collections.abc import Mapping, Set

from headrace.hardware.units import Units
from headrace.ir import nodes as ir
from headrace.ir.liveness import exposed
from headrace.ir.operators import OPERATORS
from headrace.ir.walk import assigned, expressions, loads, operands, statements

THROUGH_RAM = 4  # the stages that a row's variables spend on their way out and back
_FREE = ("wire", "negate")
_MAX_SEEDS = 16


def recurrence(loop: ir.Loop, units: Units, ignored: Set[ir.Var]) -> int:
    """The most stages from a float variable, or a local array, to its next value, or else 0."""
    inner = list(statements(loop.body))
    stored = {(s.array, s.indices) for s in inner if isinstance(s, ir.Store)}
    arrays = {array for array, _ in stored}
    reread = (load for s in inner for load in loads(*expressions(s)) if load.array in arrays)
    moving = assigned([loop])
    seeds = {v.name for v in exposed(loop) & moving - ignored if v.type.is_float} | {
        load.array.name
        for load in reread
        if load.type.is_float
        and ((load.array, load.indices) not in stored or all(isinstance(i, ir.Const) for i in load.indices))
    }
    return max((_round_trip(seed, inner, units) for seed in sorted(seeds)[:_MAX_SEEDS]), default=0)


def _round_trip(seed: str, inner: list[ir.Stmt], units: Units) -> int:
    delays = {seed: 0}
    for statement in inner:
        if isinstance(statement, ir.Assign | ir.Store):
            name = (statement.target if isinstance(statement, ir.Assign) else statement.array).name
            if (delay := _delay(statement.value, delays, units)) is not None:
                delays[name] = max(delay, delays.get(name, 0))
    return delays[seed]


def _delay(expr: ir.Expr, delays: Mapping[str, int], units: Units) -> int | None:
    if isinstance(expr, ir.Var | ir.Load):
        return delays.get(expr.name if isinstance(expr, ir.Var) else expr.array.name)
    found = [delay for operand in operands(expr) if (delay := _delay(operand, delays, units)) is not None]
    if not found or not isinstance(expr, ir.Op):
        return None
    unit, scalar = OPERATORS[expr.name].unit, expr.operands[-1].type
    if not scalar.is_float or unit == "select":
        return max(found) + 1
    name = "cmp" if unit == "compare" else unit
    return max(found) + (0 if unit in _FREE else units.float_core(name, scalar.bits).stages)
