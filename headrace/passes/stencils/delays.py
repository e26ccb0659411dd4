"""Line buffers and window registers, which hold a stream's recent words.

A lag is a distance along each dimension of the frame, the last in words.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.build import TRUE, const
from headrace.ir.types import F32, U64, OnChip, Partition, Scalar
from headrace.passes.pairs import halves, paired
from headrace.passes.stencils.code import Code
from headrace.passes.stencils.frame import Frame
from headrace.passes.stencils.model import Offset

Lag = tuple[int, ...]
URAM_FROM = 2048  # words; a shallower buffer would waste most of each block
_BRAM_FROM = 16  # since the lanes' arithmetic needs the LUTs


@dataclass(frozen=True)
class Signal:
    """The values of a grid as they pass by. `word` holds those that are `lag` behind the stage's input."""

    word: ir.Array
    lag: Lag
    name: str


class _Gap(NamedTuple):
    """What one buffer spans."""

    dimension: int
    steps: int


class Delays:
    """Writes into the body of a loop that takes a word a `tick`, and into the `setup` before it."""

    def __init__(
        self,
        code: Code,
        setup: Code,
        frame: Frame,
        tick: ir.Expr,
        ticks: Callable[[Lag], ir.Expr],
        *,
        has_uram: bool,
    ) -> None:
        self._code, self._setup, self._frame, self._tick, self._has_uram = code, setup, frame, tick, has_uram
        self._ticks = ticks
        self._delayed: dict[tuple[ir.Array, int], dict[int, ir.Array]] = {}
        self._slots: dict[_Gap, tuple[ir.Var, ir.Expr]] = {}  # with the buffers' length

    def needed_lag(self, signal: Signal, offset: Offset) -> Lag:
        """The least lag at which the word that holds each lane's neighbour at `offset` has come."""
        ahead = (*offset[:-1], -(-offset[-1] // self._frame.lanes))
        return tuple(lag + max(by, 0) for lag, by in zip(signal.lag, ahead, strict=True))

    def taps(self, signal: Signal, lag: Lag, offsets: list[Offset]) -> dict[Offset, tuple[ir.Array, int]]:
        """For each offset from the word at `lag`: the registers that hold it, and lane 0's place there."""
        lanes, gap = self._frame.lanes, [a - b for a, b in zip(lag, signal.lag, strict=True)]
        rows: dict[Offset, list[int]] = {}
        for offset in offsets:
            rows.setdefault(offset[:-1], []).append(offset[-1])
        found: dict[Offset, tuple[ir.Array, int]] = {}
        for row, columns in sorted(rows.items(), reverse=True):  # each from the one before
            word = self._behind(signal, tuple(a - by for a, by in zip(gap, row, strict=False)))
            depth = gap[-1] - min(columns) // lanes
            window = self._window(signal, word, depth)
            found |= {(*row, column): (window, (depth - gap[-1]) * lanes + column) for column in columns}
        return found

    def _behind(self, signal: Signal, rows: Lag) -> ir.Array:
        """Along each dimension in turn, one buffer spans the gap from the nearest word that is at hand."""
        word = signal.word
        for d, count in enumerate(rows):
            known = self._delayed.setdefault((word, d), {0: word})
            if count not in known:
                nearest = max(lag for lag in known if lag < count)
                known[count] = self._line(signal.name, known[nearest], _Gap(d, count - nearest))
            word = known[count]
        return word

    def _line(self, name: str, word: ir.Array, gap: _Gap) -> ir.Array:
        """The word of some rows, or planes, ago. Each slot is read and then overwritten."""
        code, lanes = self._code, self._frame.lanes
        stem = f"{name}_{'row' if gap.dimension == len(self._frame.counts) - 2 else 'plane'}"
        line = self._buffer(f"{stem}_buffer", word.element, self._capacity(gap))
        slot, length = self._slot(gap)
        older, is_paired = code.registers(stem, word.element, lanes), line.element != word.element
        if not word.element.is_float:  # stray floats reach no point, and are harmless in the C++
            with code.lanes(lanes) as lane:
                code.store(older, lane, const(0, word.element))
        is_readable = TRUE if word.element.is_float else code.op("ge", self._tick, length)
        with code.when(is_readable), code.lanes(line.fixed_shape[1]) as bank:
            value = code.load(line, slot, bank)
            for at, part in enumerate(_halves(code, value) if is_paired else [value]):
                code.store(older, code.add(code.mul(bank, 1 + is_paired), at), part)
        with code.lanes(line.fixed_shape[1]) as bank:
            code.store(line, (slot, bank), _pair(code, word, bank) if is_paired else code.load(word, bank))
        return older

    def _capacity(self, gap: _Gap) -> int:
        return gap.steps * self._frame.capacity(gap.dimension)

    def _buffer(self, stem: str, element: Scalar, words: int) -> ir.Array:
        """Deep ones go in URAM. Two float32 share a word, which fills a URAM's and halves the memories."""
        banks, is_deep = self._frame.lanes, self._has_uram and words >= URAM_FROM
        if words >= _BRAM_FROM and element == F32 and banks > 1:
            element, banks = U64, banks // 2
        banked = (Partition("complete", 1),)
        memory = OnChip(banked, "uram" if is_deep else "bram" if words >= _BRAM_FROM else None)
        line = ir.Array(self._code.names.fresh(stem), element, (words, banks), memory)
        self._setup.body.append(ir.Declare(line, "filled", self._code.loc))
        return line

    def _slot(self, gap: _Gap) -> tuple[ir.Var, ir.Expr]:
        if gap not in self._slots:
            length = self._ticks((0,) * gap.dimension + (gap.steps,))
            self._slots[gap] = self._setup.assign(self._setup.var("slot"), 0), length
        return self._slots[gap]

    def _window(self, signal: Signal, word: ir.Array, depth: int) -> ir.Array:
        """Registers that hold `depth` earlier words, and then this one."""
        if not depth:
            return word
        code, lanes = self._code, self._frame.lanes
        window = self._setup.registers(f"{signal.name}_window", word.element, (depth + 1) * lanes, "zeros")
        with code.lanes(depth * lanes) as at:
            code.store(window, at, code.load(window, code.add(at, lanes)))
        with code.lanes(lanes) as lane:
            code.store(window, code.add(lane, depth * lanes), code.load(word, lane))
        return window

    def advance(self) -> None:
        """Ends the loop's body."""
        for gap, (slot, length) in self._slots.items():
            count_round(self._code, slot, length, self._capacity(gap))


def _pair(code: Code, word: ir.Array, bank: ir.Expr) -> ir.Expr:
    low, high = (code.load(word, code.add(code.mul(bank, 2), at)) for at in range(2))
    return paired(low, high, code.loc)


def _halves(code: Code, value: ir.Expr) -> list[ir.Expr]:
    return halves(code.let("pair", value), F32, code.loc)


def count_round(code: Code, counter: ir.Var, length: ir.Expr, largest: int, when: ir.Expr = TRUE) -> ir.Expr:
    """Steps a counter that goes back to 0 at `length`, and says if it is due. `largest` is 0 if unknown."""
    wraps = code.let("wraps", code.op("eq", counter, code.add(length, -1)))
    following = code.select(wraps, 0, code.add(counter, 1))
    code.assign(counter, code.counted(code.select(when, following, counter), largest))
    return wraps
