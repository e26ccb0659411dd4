"""Writes the three tasks of a ragged nest: heads, entries and tails, joined by a token for each row."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from headrace.hardware.units import units_for
from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, const, trip_count
from headrace.ir.liveness import live_after, live_before
from headrace.ir.types import BOOL, Field
from headrace.ir.walk import assigned
from headrace.passes.code import MERGED
from headrace.passes.options import Options
from headrace.passes.outlining import Outliner, Part, substituted
from headrace.passes.ragged.movers import RUN_ROWS, Movers
from headrace.passes.ragged.rows import Rows
from headrace.passes.ragged.sums import Fold, Folded, in_turns, segmented
from headrace.passes.renaming import by_name

_FEW_ROWS = 64


class Tasks:
    def __init__(
        self,
        outliner: Outliner,
        original: ir.Loop,
        rows: Rows,
        movers: Movers,
        folds: list[Fold],
        options: Options,
    ) -> None:
        self.outliner, self.original, self.rows, self.movers = outliner, original, rows, movers
        code = self.code = movers.code
        self.length = code.var("length")
        self.starts, self.ends, self.is_empty = (
            code.var(stem, BOOL) for stem in ("starts", "ends", "is_empty")
        )
        terms = {fold: code.var(f"{fold.variable.name}_term", fold.variable.type) for fold in folds}
        self.folded = [self._folded(fold, term, options) for fold, term in terms.items()]
        updates: dict[ir.Stmt, list[ir.Stmt]] = {
            fold.update: [ir.Assign(term, fold.term, fold.update.loc)] for fold, term in terms.items()
        }
        self.rows = replace(rows, inner=replace(rows.inner, body=substituted(rows.inner.body, updates)))
        self.movers.rows = self.rows
        self.step = (
            *(code.assign(term, fold.neutral) for fold, term in terms.items()),
            *code.when(code.op("not", self.is_empty), movers.entry()),
            *(statement for each in self.folded for statement in each.each),
        )
        self.tail = (*(statement for each in self.folded for statement in each.tail), *rows.tail)
        self.after = live_after(outliner.function)[original] & assigned(rows.outer.body)

    def _folded(self, fold: Fold, term: ir.Var, options: Options) -> Folded:
        stages = units_for(options.target).float_core(fold.operator, term.type.bits).stages
        if options.reassociate:
            return segmented(fold, term, self.starts, stages, self.code)
        return in_turns(fold, term, (self.starts, self.ends), stages, self.outliner, self.code)

    def region(self) -> ir.Body:
        code, rows, movers = self.code, self.rows, self.movers
        opening = tuple(statement for each in self.folded for statement in each.tail_opening)
        of_heads = assigned((*rows.opening, *rows.head))
        of_entries = assigned(self.step) - assigned(opening)
        # The tail's task gives all the results, since it has each row's variables last.
        results = by_name(self.after)
        to_tail = by_name(live_before(self.tail, self.after) & (of_heads | of_entries)) or [self.ends]
        to_entries = live_before(self.step, set(to_tail)) & (of_heads | {rows.outer.counter})
        depth = 2 * RUN_ROWS if movers.in_runs else _FEW_ROWS
        finished = self._stream("finished_rows", to_tail, _FEW_ROWS * 4)
        handed = code.when(self.ends, [code.put(finished, *to_tail)])
        walk = self._equal_rows if rows.is_uniform and not movers.in_runs else self._any_rows
        started, heads, entries = walk(by_name(to_entries), (*self.step, *handed), depth)
        received = code.get(finished, *to_tail)
        parts = [
            Part("row_heads", heads, ()),
            *movers.before,
            Part(
                "row_entries",
                (
                    *(s for f in self.folded for s in f.opening),
                    *entries,
                    *(s for f in self.folded for s in f.closing),
                ),
                (),
            ),
            *movers.after,
            *(part for each in self.folded for part in each.parts),
            Part("row_tails", (*opening, self._over_rows((received, *self.tail))), results),
        ]
        streams = [started, finished, *movers.streams, *(s for each in self.folded for s in each.streams)]
        return self.outliner.region(parts, streams, replacing=self.original)

    def _stream(self, stem: str, variables: list[ir.Var], depth: int) -> ir.Stream:
        fields = [Field(variable.name, variable.type) for variable in variables]
        return self.outliner.stream(stem, *fields, depth=depth)

    def _over_rows(self, body: Iterable[ir.Stmt]) -> ir.Loop:
        return replace(self.rows.outer, body=tuple(body), hints=ir.Hints())

    def _equal_rows(
        self, passed: list[ir.Var], step: ir.Body, depth: int
    ) -> tuple[ir.Stream, ir.Body, ir.Body]:
        """A perfect nest, in which an empty row takes one step."""
        code, rows = self.code, self.rows
        passed = [variable for variable in passed if variable != rows.outer.counter] or [
            code.var("is_started", BOOL)
        ]
        started = self._stream("started_rows", passed, depth)
        heads = (*rows.opening, self._over_rows((*rows.head, code.put(started, *passed))))
        number, steps = code.var("entry"), code.var("steps")
        each = (
            code.assign(self.starts, code.op("eq", number, 0)),
            code.assign(self.ends, code.op("eq", number, code.op("sub", steps, 1))),
            code.assign(rows.inner.counter, code.scaled(number, rows.inner.step, rows.inner.start)),
            *code.when(self.starts, [code.get(started, *passed)]),
            *step,
        )
        entries = (
            code.assign(steps, code.op("max", trip_count(rows.inner), 1)),
            code.assign(self.is_empty, code.op("eq", trip_count(rows.inner), 0)),
            self._over_rows([code.loop(number, steps, each, MERGED)]),
        )
        return started, heads, entries

    def _any_rows(
        self, passed: list[ir.Var], step: ir.Body, depth: int
    ) -> tuple[ir.Stream, ir.Body, ir.Body]:
        """One endless loop. The head makes the comparisons, which would not fit in the cycle of the get."""
        code, rows, counter = self.code, self.rows, self.rows.inner.counter
        is_over, left = code.var("is_over", BOOL), code.var("left")
        given: dict[ir.Var, ir.Expr] = {
            is_over: FALSE,
            self.is_empty: code.op("eq", self.length, 0),
            self.ends: code.op("le", self.length, 1),
            left: self.length,
            **({counter: rows.inner.start} if counter in live_before(step) else {}),
            **{variable: variable for variable in passed},
        }
        started = self._stream("started_rows", list(given), depth)
        before, gathered, after = self.movers.gathering(self.length)
        head = (
            *rows.head,
            code.assign(self.length, trip_count(rows.inner)),
            *gathered,
            code.put(started, *given.values()),
        )
        last = code.put(started, TRUE, *(const(0, variable.type) for variable in list(given)[1:]))
        heads = (*rows.opening, *before, self._over_rows(head), *after, last)
        onward = [code.assign(self.ends, code.op("eq", left, 2)), code.assign(left, code.op("sub", left, 1))]
        if counter in given:
            onward.append(code.assign(counter, code.op("add", counter, rows.inner.step)))
        each = (
            *code.when(self.starts, [code.get(started, *given)], onward),
            code.leave_if(is_over),
            *step,
            code.assign(self.starts, self.ends),
        )
        first = (code.assign(variable, const(0, variable.type)) for variable in given)
        return (
            started,
            heads,
            (*first, code.assign(self.starts, TRUE), code.loop(code.var("step"), None, each)),
        )
