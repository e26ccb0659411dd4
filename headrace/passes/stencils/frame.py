"""The box that holds every point which some sweeps touch. It travels row by row, in words of `lanes` points.

Each row starts a new word, so a point's neighbours in other rows are in its own lane.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from headrace.ir import nodes as ir
from headrace.ir.ranges import ranges
from headrace.ir.walk import assigned, substitute
from headrace.passes.outlining import Outliner, path_to, substituted
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.model import Span, Step, Sweep


@dataclass(frozen=True)
class Frame:
    lanes: int
    start: tuple[ir.Expr, ...]
    size: tuple[ir.Expr, ...]  # in points
    counts: tuple[ir.Expr, ...]  # the same, but the last is in words
    largest: tuple[int, ...]  # bounds on `counts`
    reach: tuple[Span, ...]  # what the sweeps state, which the frame never exceeds

    def span(self, code: Code, d: int) -> Span:
        return Span(self.start[d], code.add(self.start[d], self.size[d]))

    def words(self, code: Code) -> ir.Expr:
        return code.let("words", code.mul(*self.counts))

    def stride(self, code: Code, d: int) -> ir.Expr:
        """The words from a point to the next along a dimension."""
        return code.mul(*self.counts[d + 1 :])

    def capacity(self, d: int) -> int:
        return math.prod(self.largest[d + 1 :])


def frame_of(code: Code, steps: Sequence[Step], outliner: Outliner, loop: ir.Loop) -> Frame:
    """Writes the frame's sizes into `code`, which is to stand in the place of `loop`."""
    lanes, rank = steps[0].lanes, steps[0].rank
    starts, sizes, reach = [], [], []
    same = _equal_sizes(outliner.function, loop)
    for d, at in enumerate(steps[0].position):
        stem = at.name.removesuffix("_at")
        stated = [_reach(code, sweep, d, sweep.box[d]) for step in steps for sweep in step.sweeps]
        valid = [_reach(code, s, d, _clipped(code, step, s, d, same)) for step in steps for s in step.sweeps]
        (low, high), (first, last) = hull(code, stated), hull(code, valid)
        starts.append(code.let(f"{stem}_first", first))
        reach.append(Span(low, high))
        size = code.most(code.least(code.sub(high, low), code.sub(last, first)), 0)
        sizes.append(code.let(f"{stem}_size", size))
    counts = (*sizes[:-1], code.let("row_words", code.words(sizes[-1], lanes, round_up=True)))
    largest = _bounds(code, counts, outliner, loop) if steps[0].outermost_window < rank - 1 else (0,) * rank
    return Frame(lanes, tuple(starts), tuple(sizes), counts, largest, tuple(reach))


def hull(code: Code, spans: Sequence[Span]) -> Span:
    return Span(code.least(*(span.start for span in spans)), code.most(*(span.stop for span in spans)))


def _reach(code: Code, sweep: Sweep, d: int, span: Span) -> Span:
    offsets = [0, *(tap.offset[d] for tap in sweep.taps)]
    return Span(code.add(span.start, min(offsets)), code.add(span.stop, max(offsets)))


def _equal_sizes(function: ir.Function, loop: ir.Loop) -> dict[ir.Var, ir.Expr]:
    """One name for the parameters that earlier asserts make equal, so that no hardware compares them."""
    body, position = path_to(function.body, loop)[0]
    pending = [s.condition for s in body[:position] if isinstance(s, ir.Check)]
    steady = set(function.parameters) - assigned(function.body)
    same: dict[ir.Var, ir.Expr] = {}
    for condition in pending:
        match condition:
            case ir.Op(name="and"):
                pending += condition.operands
            case ir.Op(name="eq", operands=(ir.Var() as a, ir.Var() as b)) if {a, b} <= steady:
                if a.type == b.type and a.type.is_integer:
                    same[a] = same.get(b, b)
    return same


def _clipped(code: Code, step: Step, sweep: Sweep, d: int, same: Mapping[ir.Var, ir.Expr]) -> Span:
    """Past these limits a check has failed, so a bound on any array that each point touches will do."""
    starts, stops = [sweep.box[d].start], [sweep.box[d].stop]
    for tap, _ in sweep.touches:
        grid = step.grids[tap.grid]
        shift = code.add(grid.origin[d], tap.offset[d])
        starts.append(code.sub(0, shift))
        stops.append(code.sub(substitute(grid.extents[d], same), shift))
    return Span(code.most(*starts), code.least(*stops))


def _bounds(code: Code, values: Sequence[ir.Expr], outliner: Outliner, loop: ir.Loop) -> tuple[int, ...]:
    """Range analysis knows a variable best where a statement reads it, so it is shown such statements."""
    probe = Code(code.names, code.loc)
    results = [probe.assign(probe.var("bound"), value) for value in values]
    old = outliner.function
    new = replace(old, body=substituted(old.body, {loop: (*code.body, *probe.body)}))
    bounds = ranges(ir.Program(tuple(new if f is old else f for f in outliner.program.functions)), new)
    return tuple(max(bounds.of(result).high, 1) for result in results)
