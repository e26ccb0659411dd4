"""Reads the words of each run, and those of an array that is copied on chip."""

from __future__ import annotations

from headrace.ir import nodes as ir
from headrace.ir.build import const
from headrace.ir.types import BOOL
from headrace.passes.ragged.wide.code import BY_WORDS, WideCode
from headrace.passes.ragged.wide.nest import Source

_DEPTH = 64


class Loader:
    """`words` carries an aligned word of positions in each token. Those not asked for are zero."""

    def __init__(self, source: Source, lanes: int, code: WideCode) -> None:
        self.source, self.lanes, self.code = source, lanes, code
        self.word = code.vector(f"{source.array.name}_word", source.array.element, lanes)
        self.words = code.stream(f"{source.array.name}_words", [self.word], _DEPTH)

    def by_runs(self) -> tuple[ir.Stream, ir.Body]:
        """A stream that takes each run's two ends, and whether it is the last; and the code."""
        code = self.code
        token = first, stop, is_last = code.var("first"), code.var("stop"), code.var("is_last", BOOL)
        runs = code.stream(f"{self.source.array.name}_runs", token, 4)
        each = code.get(runs, *token), *self.burst(first, stop), code.leave_if(is_last)
        return runs, (code.loop(code.var("run"), None, each),)

    def burst(self, first: ir.Expr, stop: ir.Expr) -> ir.Body:
        """Leaves out what lies outside the array. An entry that reads there has a check of its own."""
        code, lanes, (array, row, offset) = self.code, self.lanes, self.source
        low, high, origin, count = (code.var(stem) for stem in ("low", "high", "first_word", "words"))
        word, lane = code.var("word"), code.var("lane")
        exists = code.all(*(code.in_range(*pair) for pair in zip(row, array.extents, strict=False)))
        end = code.op("min", stop, code.op("sub", array.extents[-1], offset))
        position = code.scaled(code.op("add", origin, word), lanes, lane)
        loaded = code.store(self.word, [lane], code.load(array, *row, code.op("add", position, offset)))
        is_wanted = code.all(exists, code.op("ge", position, low), code.op("lt", position, high))
        each = code.store(self.word, [lane], const(0, array.element)), *code.when(is_wanted, [loaded])
        touched = code.op("sub", code.words_until(stop, lanes), origin)
        return (
            code.declare(self.word),
            code.assign(low, code.op("max", first, code.op("neg", offset))),
            code.assign(high, end),
            code.assign(origin, code.word_of(first, lanes)),
            code.assign(count, code.op("select", code.op("lt", first, stop), touched, 0)),
            code.loop(
                word, count, [code.lanes(lane, lanes, each), code.put(self.words, self.word)], BY_WORDS
            ),
        )
