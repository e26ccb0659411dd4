"""The statements before and after the inner loop, each for a group of rows at once."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, trip_count
from headrace.ir.liveness import live_before
from headrace.ir.types import BOOL, I64
from headrace.ir.walk import assigned
from headrace.passes.outlining import Part
from headrace.passes.ragged.wide.code import BY_WORDS, WideCode
from headrace.passes.ragged.wide.nest import Nest
from headrace.passes.renaming import by_name

RUN_SPANS = 512
"""Each run waits for the memory's latency once. Its rows wait in streams until it is complete."""


class Group(NamedTuple):
    """Where each row's entries lie, and the row's variables that they read."""

    starts: ir.Array
    stops: ir.Array
    is_joined: ir.Var  # whether each row starts where the last one stops
    is_over: ir.Var
    context: dict[ir.Var, ir.Array]

    @property
    def token(self) -> tuple[ir.Var | ir.Array, ...]:
        return self.starts, self.stops, self.is_joined, self.is_over, *self.context.values()


def new_group(code: WideCode, size: int, context: Iterable[ir.Var]) -> Group:
    return Group(
        code.vector("starts", I64, size),
        code.vector("stops", I64, size),
        code.var("is_joined", BOOL),
        code.var("is_over", BOOL),
        by_row(code, size, context),
    )


def by_row(code: WideCode, size: int, variables: Iterable[ir.Var]) -> dict[ir.Var, ir.Array]:
    ordered = by_name(variables)
    return {variable: code.vector(f"{variable.name}_of_row", variable.type, size) for variable in ordered}


class Ends:
    """The tasks of the heads and of the tails."""

    def __init__(self, nest: Nest, context: Iterable[ir.Var], code: WideCode) -> None:
        self.nest, self.code, rows = nest, code, nest.rows
        self.group = new_group(code, nest.group, context)
        self.groups = code.stream("row_groups", self.group.token, 4)
        needed = live_before(rows.tail, nest.results) | {fold.variable for fold in nest.folds}
        self.constants = {
            s.target: s.value
            for s in rows.head
            if isinstance(s, ir.Assign)
            and isinstance(s.value, ir.Const)
            and s.target in needed - assigned(other for other in rows.head if other is not s)
        }
        passed = needed & assigned((*rows.opening, *rows.head)) - set(self.constants)
        self.passed = by_row(code, nest.group, passed)
        self.bypass = code.stream("started_rows", self.passed.values(), 2 * RUN_SPANS) if passed else None

    def heads(self) -> Part:
        code, nest, rows, group = self.code, self.nest, self.nest.rows, self.group
        lane, start, stop, before = (code.var(stem) for stem in ("row_lane", "start", "stop", "last_stop"))
        assert rows.inner.stop
        head = (
            *rows.head,
            code.assign(start, code.op("add", rows.inner.start, nest.shift)),
            code.assign(stop, code.op("max", start, code.op("add", rows.inner.stop, nest.shift))),
            *(code.store(held, [lane], v) for v, held in (*group.context.items(), *self.passed.items())),
        )
        follows = code.op("or", code.op("eq", lane, 0), code.op("eq", start, before))
        opening = code.assign(before, stop), code.assign(start, stop)  # rows past the last are empty
        closing = (
            code.store(group.starts, [lane], start),
            code.store(group.stops, [lane], stop),
            code.assign(group.is_joined, code.op("and", group.is_joined, follows)),
        )
        sent = [code.put(self.groups, *group.token)]
        sent += [code.put(self.bypass, *self.passed.values())] if self.bypass else []
        fresh = code.assign(group.is_joined, TRUE), code.assign(stop, 0)
        body = (
            *code.cleared(*group.token, *self.passed.values()),
            *rows.opening,
            code.assign(group.is_over, FALSE),
            *self._over_groups(lane, fresh, (opening, head, closing), sent),
            code.assign(group.is_joined, TRUE),
            code.assign(group.is_over, TRUE),
            code.put(self.groups, *group.token),
        )
        return Part("row_heads", body, ())

    def tails(self, totals: ir.Stream) -> Part:
        """`totals` has, for each fold, what the entries of each row add to it."""
        code, nest, lane = self.code, self.nest, self.code.var("row_lane")
        passed = by_row(code, nest.group, self.passed)
        sums = by_row(code, nest.group, (fold.variable for fold in nest.folds))
        received = [code.get(totals, *sums.values())]
        received += [code.get(self.bypass, *passed.values())] if self.bypass else []
        tail = (
            *(code.assign(variable, value) for variable, value in self.constants.items()),
            *(code.assign(variable, code.load(held, lane)) for variable, held in passed.items()),
            *(
                code.assign(fold.variable, code.op(fold.operator, fold.variable, code.load(held, lane)))
                for fold, held in zip(nest.folds, sums.values(), strict=True)
            ),
            *nest.rows.tail,
        )
        body = (
            *code.cleared(*sums.values(), *passed.values()),
            *self._over_groups(lane, received, ((), tail, ()), ()),
        )
        return Part("row_tails", body, by_name(nest.results))

    def _over_groups(
        self, lane: ir.Var, first: Iterable[ir.Stmt], each: tuple[ir.Body, ...], last: Iterable[ir.Stmt]
    ) -> ir.Body:
        """`each` is what every lane does first, what it does if it has a row, and what it does last."""
        code, outer, size = self.code, self.nest.rows.outer, self.nest.group
        count, groups, group = code.var("rows"), code.var("groups"), code.var("row_group")
        opening, row, closing = each
        number = code.scaled(group, size, lane)
        work = code.assign(outer.counter, code.scaled(number, outer.step, outer.start)), *row
        lanes = code.lanes(lane, size, (*opening, *code.when(code.op("lt", number, count), work), *closing))
        return (
            code.assign(count, trip_count(outer)),
            code.assign(groups, code.words_until(count, size)),
            code.loop(group, groups, (*first, lanes, *last), BY_WORDS),
        )
