"""Reads the words of each run, and those of an array that is copied on chip."""

from __future__ import annotations

from collections.abc import Callable

from headrace.ir import nodes as ir
from headrace.ir.build import const
from headrace.ir.types import BOOL, I8
from headrace.passes.ragged.wide.code import BY_WORDS, WideCode
from headrace.passes.ragged.wide.nest import Source

WORDS_DEPTH = 64


def over_runs(
    stem: str, run: Callable[[ir.Expr, ir.Expr], ir.Body], code: WideCode
) -> tuple[ir.Stream, ir.Stmt]:
    """A stream that takes each run's two ends, and whether it is the last; and a loop over those runs."""
    token = first, stop, is_last = code.var("first"), code.var("stop"), code.var("is_last", BOOL)
    runs = code.stream(f"{stem}_runs", token, 4)
    each = code.get(runs, *token), *run(first, stop), code.leave_if(is_last)
    return runs, code.loop(code.var("run"), None, each)


def words_of_run(first: ir.Expr, stop: ir.Expr, lanes: int, code: WideCode) -> ir.Expr:
    touched = code.op("sub", code.words_until(stop, lanes), code.word_of(first, lanes))
    return code.op("select", code.op("lt", first, stop), touched, 0)


class Loader:
    """`words` carries an aligned word of positions in each token. Those not asked for are zero."""

    def __init__(self, source: Source, lanes: int, code: WideCode) -> None:
        self.source, self.lanes, self.code = source, lanes, code
        self.word = code.vector(f"{source.array.name}_word", source.array.element, lanes)
        self._outputs: list[ir.Stream] = []
        self.words = self.tap()

    def tap(self) -> ir.Stream:
        """A further stream of the words, for bursts that are not yet written."""
        self._outputs.append(self.code.stream(f"{self.source.array.name}_words", [self.word], WORDS_DEPTH))
        return self._outputs[-1]

    def burst(self, first: ir.Expr, stop: ir.Expr) -> ir.Body:
        """Leaves out what lies outside the array. An entry that reads there has a check of its own."""
        code, lanes, (array, row, offset) = self.code, self.lanes, self.source
        low, high, origin, count = (code.var(stem) for stem in ("low", "high", "first_word", "words"))
        word, lane = code.var("word"), code.var("lane")
        exists = code.all(*(code.in_range(*pair) for pair in zip(row, array.extents, strict=False)))
        base = code.op("mul", code.op("add", origin, word), lanes)
        position, edges = code.op("add", base, lane), {end: code.var("edge", I8) for end in (low, high)}
        bounded = (code.assign(edge, code.lane_of(end, base, lanes)) for end, edge in edges.items())
        loaded = code.store(self.word, [lane], code.load(array, *row, code.op("add", position, offset)))
        is_wanted = code.all(exists, code.is_between(lane, *edges.values()))
        each = code.store(self.word, [lane], const(0, array.element)), *code.when(is_wanted, [loaded])
        sent = (code.put(output, self.word) for output in self._outputs)
        return (
            code.declare(self.word),
            code.assign(low, code.op("max", first, code.op("neg", offset))),
            code.assign(high, code.op("min", stop, code.op("sub", array.extents[-1], offset))),
            code.assign(origin, code.word_of(first, lanes)),
            code.assign(count, words_of_run(first, stop, lanes, code)),
            code.loop(word, count, [*bounded, code.lanes(lane, lanes, each), *sent], BY_WORDS),
        )
