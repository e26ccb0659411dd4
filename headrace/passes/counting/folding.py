"""Runs one iteration of a counting loop for all those that count alike, and multiplies."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from headrace.ir import nodes as ir
from headrace.ir.build import const, op, trip_count
from headrace.ir.effects import body_effects
from headrace.ir.operators import OPERATORS
from headrace.ir.types import I64
from headrace.ir.walk import (
    assigned,
    bodies,
    breaks,
    expressions,
    loads,
    operands,
    statements,
    targets,
    variables,
)
from headrace.passes.editing import Scope

_LONGEST_PERIOD = 1 << 20


class Folder:
    """`tasks` holds the functions that regions launch, and `totals` the variables that count."""

    def __init__(self, tasks: ir.Program, scope: Scope, totals: Collection[ir.Var]) -> None:
        self._tasks, self._scope, self._totals = tasks, scope, totals

    def fold(self, loop: ir.Loop) -> ir.Body:
        changed = assigned(loop.body)
        if loop.stop is None or breaks(loop.body) or self._carries(loop.body, changed):
            return (loop,)
        uses = _Uses(loop, changed)
        if uses.is_irregular or uses.period > _LONGEST_PERIOD:
            return (loop,)
        return self._in_stretches(loop, uses, [each for each in self._totals if each in changed])

    def _carries(self, body: ir.Body, changed: set[ir.Var]) -> bool:
        """Whether an iteration leaves anything but counts to the next one, or to another task."""
        done, own = body_effects(self._tasks, body), set[str]()
        for each in statements(body):
            if isinstance(each, ir.Declare):
                own.add(each.array.name)
            elif isinstance(each, ir.Region):
                own.update(stream.name for stream in each.streams)
        exposed = set(_read_before_assigned(body, set())).difference(self._totals)
        return not own.issuperset((*done.writes, *done.gets, *done.puts)) or bool(exposed & changed)

    def _in_stretches(self, loop: ir.Loop, uses: _Uses, totals: Sequence[ir.Var]) -> ir.Body:
        """Between two turning points, iterations that are a period apart count alike.

        The last period is the one that runs, so that variables end as they would have.
        """
        loc, at = loop.loc, partial(op, loc=loop.loc)
        trips, done, end, phase, stretch = map(self._fresh, ("trips", "done", "end", "phase", "stretch"))
        period = const(uses.period)
        skipped = at("quot", at("sub", phase, done), period)  # the earlier iterations like this one
        before = [self._fresh("before") for _ in totals]
        value = at("add", loop.start, at("mul", phase, const(loop.step)))
        sample: ir.Body = (
            *(ir.Assign(old, total, loc) for old, total in zip(before, totals, strict=True)),
            ir.Assign(loop.counter, value, loc),
            *loop.body,
            *(
                ir.Assign(total, at("add", total, at("mul", at("sub", total, old), skipped)), loc)
                for old, total in zip(before, totals, strict=True)
            ),
        )
        ends = [ir.Assign(end, trips, loc)]
        for turn in uses.turns:
            ahead = at("sub", turn, loop.start) if loop.step > 0 else at("sub", loop.start, turn)
            for past in (0, 1):  # an equality holds for just one iteration
                point = at("add", at("quot", ahead, const(abs(loop.step))), const(past))
                is_next = at("and", at("gt", point, done), at("lt", point, end))
                ends.append(ir.Assign(end, at("select", is_next, point, end), loc))
        first = self._fresh("first")
        body: ir.Body = (
            *ends,
            ir.Assign(first, at("max", done, at("sub", end, period)), loc),
            ir.Loop(phase, first, end, 1, sample, loop.hints, loc),
            ir.Assign(done, end, loc),
        )
        stretches = ir.Loop(stretch, const(0), const(2 * len(uses.turns) + 1), 1, body, loop.hints, loc)
        return ir.Assign(trips, trip_count(loop), loc), ir.Assign(done, const(0), loc), stretches

    def _fresh(self, stem: str) -> ir.Var:
        return ir.Var(self._scope.names.fresh(stem), I64)


class _Uses:
    """How a loop's body reads its counter: against fixed values, modulo constants, or in some other way."""

    def __init__(self, loop: ir.Loop, changed: set[ir.Var]) -> None:
        self._loop, self._changed = loop, changed | {loop.counter}
        self.turns: dict[ir.Expr, None] = {}  # the counter's values at which a comparison may change
        self.period, self.is_irregular = 1, False
        for statement in statements(loop.body):
            for expr in expressions(statement):
                self._visit(expr)

    def _visit(self, expr: ir.Expr) -> None:
        if expr == self._loop.counter:
            self.is_irregular = True
        elif not (isinstance(expr, ir.Op) and (self._turns_in(expr) or self._repeats_in(expr))):
            for operand in operands(expr):
                self._visit(operand)

    def _turns_in(self, expr: ir.Op) -> bool:
        if OPERATORS[expr.name].typing != "compare":
            return False
        for moving, fixed in (expr.operands, expr.operands[::-1]):
            if self._is_fixed(fixed) and (turn := self._solve(moving, fixed)):
                self.turns[turn] = None
                return True
        return False

    def _repeats_in(self, expr: ir.Op) -> bool:
        by = expr.operands[-1]
        if expr.name not in ("mod", "and") or not isinstance(by, ir.Const):
            return False
        if not self._solve(expr.operands[0], by) or by.value <= 0:
            return False
        period = int(by.value) if expr.name == "mod" else 1 << int(by.value).bit_length()
        self.period = math.lcm(self.period, period)
        return True

    def _solve(self, expr: ir.Expr, value: ir.Expr) -> ir.Expr | None:
        """The counter at which `expr` has this value, if it is the counter and fixed terms."""
        if expr == self._loop.counter:
            return value
        if not isinstance(expr, ir.Op) or expr.name not in ("add", "sub"):
            return None
        (left, right), at = expr.operands, partial(op, loc=expr.loc)
        if self._is_fixed(right):
            return self._solve(left, at("sub" if expr.name == "add" else "add", value, right))
        if self._is_fixed(left):
            return self._solve(right, at("sub", *((value, left) if expr.name == "add" else (left, value))))
        return None

    def _is_fixed(self, expr: ir.Expr) -> bool:
        return expr.type == I64 and not loads(expr) and self._changed.isdisjoint(variables(expr))


def _read_before_assigned(body: ir.Body, known: set[ir.Var]) -> Iterator[ir.Var]:
    """Adds to `known` what the body surely assigns."""
    for statement in body:
        yield from variables(*expressions(statement)) - known
        sides = [known | set(targets(statement)) for _ in bodies(statement)]
        for inner, side in zip(bodies(statement), sides, strict=True):
            yield from _read_before_assigned(inner, side)
        if isinstance(statement, ir.If):
            known |= sides[0] & sides[1]
        elif not isinstance(statement, ir.Loop):
            known.update(targets(statement))
