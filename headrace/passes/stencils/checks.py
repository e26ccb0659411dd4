"""The checks that stand for accesses which have moved, so that a bad index still names the user's line."""

from __future__ import annotations

from headrace.errors import Loc
from headrace.ir import nodes as ir
from headrace.ir.build import TRUE
from headrace.passes.faults import range_check
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.model import Box, Step, Sweep


def has_points(code: Code, box: Box) -> ir.Expr:
    return code.all(*(code.op("lt", start, stop) for start, stop in box))


def check_index(code: Code, array: ir.Array, axis: int, first: ir.Expr, last: ir.Expr, loc: Loc) -> None:
    """Fails as the simulator would at the first bad index from `first` to `last`."""
    extent = array.extents[axis]
    condition = code.all(code.at_most(0, first), code.at_most(code.add(last, 1), extent))
    if condition != TRUE:
        bad = first if first == last else code.select(code.within(first, 0, extent), extent, first)
        code.body.append(range_check(condition, array, axis, bad, loc))


def check_sweep(code: Code, step: Step, sweep: Sweep) -> None:
    """Checks at once the accesses that every point makes."""
    ranges: dict[tuple[ir.Array, int, ir.Expr, ir.Expr], Loc] = {}
    for (number, offset), loc in sweep.touches:
        grid = step.grids[number]
        spans = [(index, index) for index in grid.fixed]
        for (start, stop), origin, by in zip(sweep.box, grid.origin, offset, strict=True):
            spans.append((code.add(start, origin, by), code.add(stop, origin, by - 1)))
        for axis, (first, last) in enumerate(spans):
            ranges.setdefault((grid.array, axis, first, last), loc)
    for load in sweep.needs:
        for axis, index in enumerate(load.indices):
            ranges.setdefault((load.array, axis, index, index), load.loc)
    with code.when(has_points(code, sweep.box)):
        for access, loc in ranges.items():
            check_index(code, *access, loc)
