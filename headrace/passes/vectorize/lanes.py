"""Rewrites one loop as groups of lanes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from headrace.hardware.windows import is_safe_anywhere
from headrace.ir import nodes as ir
from headrace.ir.build import const, op, trip_count
from headrace.ir.dependence import Dependence, carried, carried_by_arrays
from headrace.ir.effects import body_effects
from headrace.ir.subscripts import inductions
from headrace.ir.types import I64
from headrace.ir.walk import assigned, expressions, statements, variables, with_bodies
from headrace.passes.editing import Scope
from headrace.passes.options import Options
from headrace.passes.reductions.recognition import read_later, reductions
from headrace.passes.unrolling import UNROLLED, exact_trips
from headrace.passes.vectorize import legality
from headrace.passes.vectorize.scalars import Pieces


class Groups(NamedTuple):
    """What became of a loop. Its lanes hold the old body, under an `If` where a group may be short."""

    source: ir.Loop
    lane: ir.Var
    left: ir.Expr  # the iterations from this group's first to the end, or the lanes if no group is short

    @property
    def factor(self) -> int:
        return self.source.hints.vectorize


class Vectorizer:
    def __init__(self, program: ir.Program, function: ir.Function, options: Options) -> None:
        self.program, self.function, self.options = program, function, options
        self.scope = Scope(function)
        self.outer: list[tuple[ir.Loop, list[ir.Stmt]]] = []  # the open loops, and what goes before each
        self.groups: dict[ir.Var, Groups] = {}  # by the counter of each new loop

    def body(self, body: ir.Body) -> ir.Body:
        result: list[ir.Stmt] = []
        for statement in body:
            if not isinstance(statement, ir.Loop):
                result.append(with_bodies(statement, self.body))
            elif statement.hints.vectorize > 1:
                result += self.loop(statement)
            else:
                result.append(
                    self._enclosing(statement, result) if _holds_vectorised(statement) else statement
                )
        return tuple(result)

    def _enclosing(self, loop: ir.Loop, before: list[ir.Stmt]) -> ir.Loop:
        self.outer.append((loop, before))
        body = self.body(loop.body)
        self.outer.pop()
        hints = self._with_findings(loop, carried_by_arrays(self.program, self.function, loop))
        return replace(loop, body=body, hints=hints)

    def _named(self, value: ir.Expr, stem: str, loop: ir.Loop, before: list[ir.Stmt]) -> ir.Expr:
        """Works it out before every loop that leaves the bounds alone, so that the nest stays perfect."""
        bounds = expressions(loop)
        steady = (code for outer, code in self.outer if assigned([outer]).isdisjoint(variables(*bounds)))
        place = next(steady, before) if all(map(is_safe_anywhere, bounds)) else before
        return self.scope.bind(value, f"{loop.counter.name}_{stem}", loop.loc, place)

    def _with_findings(self, loop: ir.Loop, dependences: Sequence[Dependence]) -> ir.Hints:
        """Keeps as promises what the analysis proves now, and could not once the lanes are masked."""
        declared = {s.array.name for s in statements(loop.body) if isinstance(s, ir.Declare)}
        doubtful = declared | {dependence.name for dependence in dependences}
        free = {name: None for name in body_effects(self.program, loop.body).writes if name not in doubtful}
        return replace(loop.hints, distances=tuple((dict(loop.hints.distances) | free).items()))

    def loop(self, loop: ir.Loop) -> ir.Body:
        program, function, factor, loc = self.program, self.function, loop.hints.vectorize, loop.loc
        dependences, steps = carried(program, function, loop), inductions(loop)
        found = [r for r in reductions(function, loop) if r.variables[0] not in steps]
        legality.check(program, function, loop, dependences, found, self.options)

        names, exact = self.scope.names, exact_trips(loop)
        group, lane = (ir.Var(names.fresh(f"{loop.counter.name}_{role}"), I64) for role in ("group", "lane"))
        pieces = Pieces(loop, lane, self.scope)
        trips = self._named(trip_count(loop) if exact is None else const(exact), "count", loop, pieces.before)
        groups = self._named(_ceiling(trips, factor, loop), "groups", loop, pieces.before)
        first = op("mul", group, const(factor), loc=loc)
        number = op("add", first, lane, loc=loc)
        pieces.load_invariants_once(program, dependences, trips)
        for variable, step in steps.items():
            pieces.count(variable, step, number, trips)
        for reduction in found:
            pieces.reduce(reduction)
        pieces.pass_on(read_later(function, loop).difference(steps))

        left: ir.Expr = const(factor)
        if exact is None or exact % factor:
            left = self.scope.bind(
                op("sub", trips, first, loc=loc), f"{loop.counter.name}_left", loc, pieces.opening
            )
        counter = op("add", loop.start, op("mul", number, const(loop.step), loc=loc), loc=loc)
        work: ir.Body = (ir.Assign(loop.counter, counter, loc), *pieces.loop.body)
        if left != const(factor):
            work = (ir.If(op("lt", lane, left, loc=loc), work, (), loc),)
        lanes = ir.Loop(lane, const(0), const(factor), 1, (*pieces.in_every_lane, *work), UNROLLED, loc)
        hints = self._with_findings(loop, dependences).regrouped(factor)
        hints = replace(hints, vectorize=1, words=(ir.EVERY_ARRAY,), pipeline=True)
        body = (*pieces.opening, lanes, *pieces.closing)
        self.groups[group] = Groups(loop, lane, left)
        self.options.remarks.done(loc, "vectorize", f"runs {factor} iterations at once")
        for inner, copies in legality.written_out(program, function, loop):
            text = f"is written out to its bound in each lane: {copies:,} copies, however few of them run"
            self.options.remarks.done(inner.loc, "vectorize", text)
        return *pieces.before, ir.Loop(group, const(0), groups, 1, body, hints, loc), *pieces.after


def _holds_vectorised(loop: ir.Loop) -> bool:
    return any(isinstance(s, ir.Loop) and s.hints.vectorize > 1 for s in statements(loop.body))


def _ceiling(trips: ir.Expr, factor: int, loop: ir.Loop) -> ir.Expr:
    """Without `trips + factor - 1`, which could wrap. A floor of -1 gives no group for no iteration."""
    loc = loop.loc
    return op(
        "add", op("floordiv", op("sub", trips, const(1), loc=loc), const(factor), loc=loc), const(1), loc=loc
    )
