"""Moves a grid in whole, aligned memory words, whatever the length of its rows.

A burst for each row would cost a further word to align it, and a wait for each write's response. So the tasks
on the port see the array as flat, and move a *segment* of consecutive rows in one burst. The tasks beside
them rotate each row between the memory's words and the frame's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.build import FALSE, TRUE, flat_index
from headrace.ir.types import BOOL, Scalar
from headrace.passes.code import Value, as_expr
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.frame import Frame
from headrace.passes.stencils.model import Box, Grid, Span
from headrace.passes.stencils.stripes import Stripe, owners


def first_contiguous(code: Code, grid: Grid, frame: Frame) -> int:
    """A segment spans a range of this dimension, and all of the later ones.

    A frame that starts at a run-time index is a tile, whose rows lie far apart.
    """
    starts = (code.add(start, origin) for start, origin in zip(frame.start, grid.origin, strict=True))
    return max((d for d, start in enumerate(starts) if not isinstance(start, ir.Const)), default=0)


@dataclass(frozen=True)
class Placement:
    """A frame, and the part of it that is read or written, in a grid's own indices."""

    grid: Grid
    frame: Box
    used: Box
    words: Frame
    first: int  # as `first_contiguous` gives it

    def uses(self, code: Code, indices: Sequence[ir.Expr]) -> ir.Expr:
        return _contains(code, self.used, indices)


def _contains(code: Code, box: Sequence[Span], indices: Sequence[ir.Expr]) -> ir.Expr:
    return code.all(*(code.within(index, *span) for index, span in zip(indices, box, strict=False)))


class _Visit(NamedTuple):
    """One word of a walk over the rows of both the frame and the segment."""

    row: Sequence[ir.Expr]
    column: ir.Expr  # of lane 0
    shift: ir.Expr  # where in its memory word lane 0 lies
    in_frame: ir.Expr
    in_segment: ir.Expr  # of the row


class Gearbox:
    def __init__(self, code: Code, place: Placement) -> None:
        self.place, self.array, self.lanes = place, place.grid.array, place.words.lanes
        self.mask, extents = self.lanes - 1, place.grid.extents
        size = code.let(f"{self.array.name}_elements", code.mul(*self.array.extents))
        self.flat = replace(self.array, shape=(int(size.value) if isinstance(size, ir.Const) else size,))
        whole = [Span(as_expr(0), extent) for extent in extents]
        self.segment = (*place.used[: place.first + 1], *whole[place.first + 1 :])
        self.has_gaps = place.first < len(extents) - 1

    @property
    def packed_token(self) -> list[tuple[str, Scalar]]:
        return [("word", self.array.element), ("mask", BOOL)]

    @contextmanager
    def _segments(self, code: Code) -> Iterator[tuple[list[ir.Expr], ir.Expr, ir.Expr]]:
        """The outer indices, and the segment's flat start and stop, which are 0 if it is empty."""
        place = self.place
        with ExitStack() as loops:
            outer: list[ir.Expr] = [
                loops.enter_context(code.loop("index", *s)) for s in place.frame[: place.first]
            ]
            spans = self.segment[place.first :]
            count = code.let("count", code.mul(*(code.sub(stop, start) for start, stop in spans)))
            first = flat_index(self.array, (*place.grid.fixed, *outer, *(s.start for s in spans)), code.loc)
            exists = code.let("exists", code.all(place.uses(code, outer), code.op("gt", count, 0)))
            start = code.let("start", code.select(exists, first, 0))
            yield outer, start, code.let("stop", code.select(exists, code.add(start, count), 0))

    @contextmanager
    def _visits(self, code: Code, outer: list[ir.Expr]) -> Iterator[_Visit]:
        place, row = self.place, list(outer)
        low, words = place.frame[-1].start, place.words.counts[-1]
        first: Value = 0
        stop = words
        if self.has_gaps:
            first = code.let("first_word", code.least(code.words(code.sub(0, low), self.lanes), 0))
            last = code.words(code.sub(self.segment[-1].stop, low), self.lanes, round_up=True)
            stop = code.let("last_word", code.most(last, words))
        pairs = list(zip(place.frame, self.segment, strict=True))[place.first : -1]
        spans = [(code.least(a.start, b.start), code.most(a.stop, b.stop)) for a, b in pairs[1:]]
        with ExitStack() as loops:
            for span in [*(frame for frame, _ in pairs[:1]), *spans]:
                row.append(loops.enter_context(code.loop("index", *span)))
            shift = code.let("shift", self._within_word(code, (*place.grid.fixed, *row, low)))
            word = loops.enter_context(code.loop("word", first, stop))
            in_frame = code.all(_contains(code, place.frame, row), code.within(word, 0, words))
            column = code.let("column", code.add(low, code.mul(word, self.lanes)))
            yield _Visit(row, column, shift, in_frame, _contains(code, self.segment, row))

    def _within_word(self, code: Code, indices: Sequence[ir.Expr]) -> ir.Expr:
        """The flat index modulo the lanes, which needs no wide multiplier."""
        found = self._low(code, indices[0])
        for index, extent in zip(indices[1:], self.array.extents[1:], strict=True):
            found = self._low(
                code, code.add(code.mul(found, self._low(code, extent)), self._low(code, index))
            )
        return found

    def _low(self, code: Code, value: Value) -> ir.Expr:
        return code.op("and", value, self.mask) if self.mask else as_expr(0)

    def _lane_of(self, code: Code, index: ir.Expr, word: ir.Expr) -> ir.Expr:
        """Clamped to the word's ends, so that each lane needs only a narrow comparison."""
        return code.least(code.most(code.sub(index, word), 0), self.lanes)

    def _is_ragged(self, code: Code, value: ir.Expr) -> ir.Expr:
        return code.op("ne", self._low(code, value), 0)

    @contextmanager
    def _burst(self, code: Code, start: ir.Expr, stop: ir.Expr, stripe: Stripe) -> Iterator[ir.Expr]:
        """Gives the flat index of each word of the stripe that holds any of these elements."""
        hints = ir.Hints(pipeline=True, words=(ir.EVERY_ARRAY,))
        with stripe.runs(code, self._words(code, start, stop)) as run, code.loop("word", *run, hints) as at:
            yield code.mul(at, self.lanes)

    def _words(self, code: Code, start: ir.Expr, stop: ir.Expr) -> Span:
        first = code.let("first_word", code.words(start, self.lanes))
        return Span(first, code.let("last_word", code.words(stop, self.lanes, round_up=True)))

    @contextmanager
    def turns(self, code: Code, stripes: int) -> Iterator[ir.Expr]:
        """Gives the stripe of each word that is moved, in order."""
        with (
            self._segments(code) as (_, start, stop),
            owners(code, self._words(code, start, stop), stripes) as owner,
        ):
            yield owner

    # From memory

    def fetch(self, code: Code, sink: ir.Stream, stripe: Stripe) -> None:
        with self._segments(code) as (_, start, stop), self._burst(code, start, stop, stripe) as at:
            word = code.registers("word", self.array.element, self.lanes, "zeros")
            used = [
                code.let(stem, self._lane_of(code, end, at)) for stem, end in (("low", start), ("high", stop))
            ]
            with code.lanes(self.lanes) as lane, code.when(code.within(lane, *used)):
                code.store(word, lane, code.load(self.flat, code.add(at, lane)))
            code.put(sink, word)

    def align(self, code: Code, source: ir.Stream, sink: ir.Stream) -> None:
        lanes, element = self.lanes, self.array.element
        held = code.registers("held", element, lanes, "zeros")
        with self._segments(code) as (outer, start, _):
            with code.when(self._is_ragged(code, start)):
                code.get(source, held)
            with self._visits(code, outer) as visit:
                merged, word = (code.registers(stem, element, lanes) for stem in ("merged", "word"))
                with code.lanes(lanes) as lane:
                    code.store(merged, lane, code.load(held, lane))
                boundary = code.add(visit.column, self._low(code, code.sub(0, visit.shift)))
                with code.when(code.all(visit.in_segment, code.within(boundary, *self.segment[-1]))):
                    code.get(source, held)
                with code.lanes(lanes) as lane:
                    is_new = code.op("or", code.op("lt", lane, visit.shift), code.op("eq", visit.shift, 0))
                    code.store(
                        merged, lane, code.select(is_new, code.load(held, lane), code.load(merged, lane))
                    )
                with code.lanes(lanes) as lane:
                    code.store(word, lane, code.load(merged, self._low(code, code.add(lane, visit.shift))))
                with code.when(visit.in_frame):
                    code.put(sink, word)

    # To memory

    def pack(self, code: Code, source: ir.Stream, sink: ir.Stream) -> None:
        held = [code.registers(f"held_{n}", scalar, self.lanes, "zeros") for n, scalar in self.packed_token]
        word = code.registers("word", self.array.element, self.lanes, "zeros")
        with self._segments(code) as (outer, _, stop):
            with self._visits(code, outer) as visit:
                with code.when(visit.in_frame):
                    code.get(source, word)
                self._fill(code, visit, word, held, "ge")
                last = code.sub(code.add(visit.column, self.mask), visit.shift)
                with code.when(code.all(visit.in_segment, code.within(last, *self.segment[-1]))):
                    self._send(code, sink, held)
                self._fill(code, visit, word, held, "lt")
            with code.when(self._is_ragged(code, stop)):
                self._send(code, sink, held)

    def _fill(self, code: Code, visit: _Visit, word: ir.Array, held: list[ir.Array], side: str) -> None:
        """Places from `shift` on end one memory word, and those before it begin the next."""
        with code.lanes(self.lanes) as place:
            lane = code.let("from_lane", self._low(code, code.sub(place, visit.shift)))
            is_used = self.place.uses(code, (*visit.row, code.add(visit.column, lane)))
            takes = code.let("takes", code.all(code.op(side, place, visit.shift), is_used))
            for array, value in zip(held, (code.load(word, lane), TRUE), strict=True):
                code.store(array, place, code.select(takes, value, code.load(array, place)))

    def _send(self, code: Code, sink: ir.Stream, held: list[ir.Array]) -> None:
        code.put(sink, *held)
        with code.lanes(self.lanes) as lane:
            code.store(held[1], lane, FALSE)

    def store(self, code: Code, source: ir.Stream, stripe: Stripe) -> None:
        """The mask becomes the byte strobes, which leave the elements between the rows alone."""
        with self._segments(code) as (_, start, stop), self._burst(code, start, stop, stripe) as at:
            word, mask = (code.registers(name, scalar, self.lanes) for name, scalar in self.packed_token)
            code.get(source, word, mask)
            with code.lanes(self.lanes) as lane, code.when(code.load(mask, lane)):
                code.store(self.flat, code.add(at, lane), code.load(word, lane))
