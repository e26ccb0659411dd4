"""Turns groups of rows into spans of successive entries, and those into runs that each make one burst.

A group whose rows follow each other is one span. Any other is a span for each of its rows.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, const
from headrace.ir.types import BOOL, I64
from headrace.passes.outlining import Part
from headrace.passes.ragged.wide.code import WideCode
from headrace.passes.ragged.wide.groups import RUN_SPANS, Group, by_row, new_group
from headrace.passes.ragged.wide.nest import Nest


class Span(NamedTuple):
    """It takes a step for each word that it touches, or one if it is empty."""

    edges: ir.Array  # row `j` has the positions from `edges[j]` to `edges[j + 1]`
    steps: ir.Var
    ends: ir.Var  # whether the first step is the last
    is_fresh: ir.Var  # whether the first step needs a new word
    ends_group: ir.Var
    is_over: ir.Var
    context: dict[ir.Var, ir.Array]

    @property
    def token(self) -> tuple[ir.Var | ir.Array, ...]:
        flags = self.ends, self.is_fresh, self.ends_group, self.is_over
        return self.edges, self.steps, *flags, *self.context.values()


def new_span(code: WideCode, size: int, context: Iterable[ir.Var]) -> Span:
    ends, is_fresh, ends_group, is_over = (
        code.var(stem, BOOL) for stem in ("ends", "is_fresh", "ends_group", "is_over")
    )
    edges = code.vector("edges", I64, size + 1)
    return Span(edges, code.var("steps"), ends, is_fresh, ends_group, is_over, by_row(code, size, context))


class Spans:
    def __init__(self, nest: Nest, context: Iterable[ir.Var], code: WideCode) -> None:
        self.nest, self.code = nest, code
        self.group = new_group(code, nest.group, context)
        self.span = new_span(code, nest.group, context)._replace(context=self.group.context)
        self.stream = code.stream("spans", self.span.token, 2 * RUN_SPANS)
        self.start, self.stop = code.var("span_start"), code.var("span_stop")

    def part(self, groups: ir.Stream, runs: Sequence[ir.Stream]) -> Part:
        code, group, span = self.code, self.group, self.span
        turn, is_last_turn = code.var("turn"), code.var("is_last_turn", BOOL)
        before, gathered, after = self._gathering(runs)
        each = (
            *code.when(span.ends_group, [code.get(groups, *group.token)]),
            code.leave_if(group.is_over),
            code.assign(is_last_turn, code.op("eq", turn, self.nest.group - 1)),
            code.assign(span.ends_group, code.op("or", group.is_joined, is_last_turn)),
            *self._edges(group, turn),
            code.assign(turn, code.op("select", span.ends_group, 0, code.op("add", turn, 1))),
            *gathered,
            code.put(self.stream, *span.token),
        )
        body = (
            *code.cleared(span.edges, *group.token),
            *before,
            code.assign(turn, 0),
            *(code.assign(flag, FALSE) for flag in (group.is_over, group.is_joined, span.is_over)),
            code.assign(span.ends_group, TRUE),
            code.loop(code.var("span"), None, each),
            *after,
            code.put(
                self.stream,
                span.edges,
                const(1),
                TRUE,
                FALSE,
                FALSE,
                TRUE,
                *span.context.values(),
            ),
        )
        return Part("row_spans", body, ())

    def _edges(self, group: Group, turn: ir.Var) -> ir.Body:
        code, span, size, lanes = self.code, self.span, self.nest.group, self.nest.lanes
        start, stop = self.start, self.stop
        body = [
            code.assign(start, code.load(group.starts, turn)),
            code.assign(stop, code.load(group.stops, code.op("select", group.is_joined, size - 1, turn))),
            code.store(span.edges, [0], start),
            code.store(span.edges, [size], stop),
        ]
        for row in range(1, size):
            alone = code.op("select", code.op("le", row, turn), start, stop)
            edge = code.op("select", group.is_joined, code.load(group.starts, row), alone)
            body.append(code.store(span.edges, [row], edge))
        words = code.op("sub", code.words_until(stop, lanes), code.word_of(start, lanes))
        return *body, code.assign(span.steps, words), code.assign(span.ends, code.op("le", span.steps, 1))

    def _gathering(self, runs: Sequence[ir.Stream]) -> tuple[ir.Body, ir.Body, ir.Body]:
        """What is done before the spans, for each, and after them. An empty span may lie anywhere."""
        code, start, stop = self.code, self.start, self.stop
        first, expected, waiting = code.var("run_first"), code.var("run_next"), code.var("run_spans")
        is_filled, is_full, ends, is_open = (
            code.var(stem, BOOL) for stem in ("is_filled", "run_is_full", "run_ends", "run_is_open")
        )
        jumps = code.all(is_filled, code.op("ne", start, expected))
        is_aligned = code.op("eq", code.low_bits(start, self.nest.lanes), 0)

        def sent(is_last: ir.Expr) -> list[ir.Stmt]:
            return [code.put(stream, first, expected, is_last) for stream in runs]

        restart = code.assign(first, start), code.assign(is_open, FALSE), code.assign(waiting, 0)
        each = (
            code.assign(is_filled, code.op("lt", start, stop)),
            code.assign(is_full, code.op("eq", waiting, RUN_SPANS)),
            code.assign(ends, code.op("or", is_full, jumps)),
            *code.when(ends, [*sent(FALSE), *restart]),
            code.assign(
                self.span.is_fresh, code.all(is_filled, code.op("or", code.op("not", is_open), is_aligned))
            ),
            code.assign(is_open, code.op("or", is_open, is_filled)),
            code.assign(expected, code.op("select", code.op("or", is_filled, is_full), stop, expected)),
            code.assign(waiting, code.op("add", waiting, 1)),
        )
        before = *(code.assign(v, 0) for v in (first, expected, waiting)), code.assign(is_open, FALSE)
        return before, each, tuple(sent(TRUE))
