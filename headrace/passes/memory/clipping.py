"""Keeps a cell inside its array where its own accesses may not happen, by narrowing the loops round it."""

from __future__ import annotations

from typing import NamedTuple

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import TRUE, op
from headrace.ir.walk import variables
from headrace.passes.indices import slope
from headrace.passes.memory.cells import Cell, Level, Path


class Limit(NamedTuple):
    """One index is in range while `low <= value <= high`. The value is a counter, or never changes."""

    value: ir.Expr
    low: ir.Expr
    high: ir.Expr

    def holds(self, loc: Loc) -> ir.Expr:
        above, below = op("ge", self.value, self.low, loc=loc), op("le", self.value, self.high, loc=loc)
        return op("and", above, below, loc=loc)


def limits(cell: Cell) -> list[Limit] | None:
    """One for each dimension, or None if an index does not simply follow a counter."""
    found, loc = [], cell.home.loc
    for index, extent in zip(cell.indices, cell.array.extents, strict=True):
        loop = next((loop for loop in reversed(cell.loops) if loop.counter in variables(index)), None)
        first, last = Affine(), Affine.of(extent) - Affine({}, 1)
        if loop is None:
            found.append(Limit(index, first.expr(loc), last.expr(loc)))
            continue
        growth, rest = slope(index, loop.counter), Affine.of(index).without(loop.counter)
        if growth not in (1, -1) or abs(loop.step) != 1:
            return None
        low, high = (first - rest, last - rest) if growth == 1 else (rest - last, rest - first)
        found.append(Limit(loop.counter, low.expr(loc), high.expr(loc)))
    return found


def clipped(cell: Cell, found: list[Limit]) -> tuple[Path, ir.Expr]:
    """The levels that visit the cell only inside its array, and the condition for that in its home."""
    loc, path = cell.home.loc, list(cell.path)
    depths = {s.counter: depth for depth, (s, _) in enumerate(path) if isinstance(s, ir.Loop)}
    fixed: ir.Expr = TRUE
    inside: ir.Expr = TRUE
    for limit in found:
        if isinstance(limit.value, ir.Var) and limit.value in depths:
            old = path[depths[limit.value]]
            path[depths[limit.value]] = new = _narrowed(old, limit, loc)
            if new.steering == old.steering:
                continue
        else:
            fixed = op("and", fixed, limit.holds(loc), loc=loc)
        inside = op("and", inside, limit.holds(loc), loc=loc)
    guard = () if fixed == TRUE else (Level(ir.If(fixed, (), (), loc), (fixed,)),)
    return (*guard, *path), inside


def _narrowed(level: Level, limit: Limit, loc: Loc) -> Level:
    loop, (start, stop) = level
    assert isinstance(loop, ir.Loop)
    low, high, one = Affine.of(limit.low), Affine.of(limit.high), Affine({}, 1)
    if loop.step > 0:
        return Level(loop, (_extreme("max", start, low, loc), _extreme("min", stop, high + one, loc)))
    return Level(loop, (_extreme("min", start, high, loc), _extreme("max", stop, low - one, loc)))


def _extreme(which: str, bound: ir.Expr, limit: Affine, loc: Loc) -> ir.Expr:
    gap = Affine.of(bound) - limit
    if gap.terms:
        return op(which, bound, limit.expr(loc), loc=loc)
    return bound if gap.constant == 0 or (gap.constant > 0) == (which == "max") else limit.expr(loc)
