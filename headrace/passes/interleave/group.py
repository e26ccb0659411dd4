"""How the outer iterations are dealt into groups, and an inner loop's steps into tiles."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from headrace.hardware.addresses import bank_counts
from headrace.hardware.storage import URAM_WORDS, array_area
from headrace.ir import nodes as ir
from headrace.ir.build import cast, const, trip_count
from headrace.ir.types import I64, U16, OnChip
from headrace.passes.code import PLAIN, Code, Value

_TILE_WORDS = 4096  # a tile waits for the memory's latency once, which then costs 2 % of its time
_SHORTEST_BURST = 32  # words in a row of a tile
_LONGEST_BURST = 255  # so that its square fits 16 bits
_WIDE_LANES, _WIDE_ROWS = 4, 192  # from which buffers would fill the BRAM, so they are kept lean
_WIDEST_LANES = 16  # from which they would with any number of rows
_LEAN_BURST = 4  # words


@dataclass
class Allowance:
    """The URAMs that a loop's buffers may still take."""

    left: int = 0


@dataclass(frozen=True)
class Group:
    """`turns * lanes` successive iterations, which are its rows, numbered `turn * lanes + lane`."""

    loop: ir.Loop
    turns: int
    lanes: int
    code: Code
    number: ir.Var  # counts the groups
    live: ir.Var  # the rows that exist, which only in the last group may be too few
    uram: Allowance

    @property
    def size(self) -> int:
        return self.turns * self.lanes

    @property
    def is_wide(self) -> bool:
        return self.lanes >= _WIDEST_LANES or (self.lanes >= _WIDE_LANES and self.size >= _WIDE_ROWS)

    def suits_uram(self, buffer: ir.Array, copies: int = 1) -> bool:
        """Whether the group is wide, and each bank fills most of one. The user's own choice stands."""
        assert isinstance(buffer.memory, OnChip)
        is_deep = 2 * copies * buffer.size > URAM_WORDS * math.prod(bank_counts(buffer))
        return self.uram.left > 0 and self.is_wide and is_deep and buffer.memory.storage is None

    def placed(self, buffer: ir.Array, copies: int = 1) -> ir.Array:
        """In URAM, if that suits it and enough is left."""
        assert isinstance(buffer.memory, OnChip)
        moved = replace(buffer, memory=replace(buffer.memory, storage="uram"))
        if not self.suits_uram(buffer, copies) or (needed := array_area(moved, copies).uram) > self.uram.left:
            return buffer
        self.uram.left -= needed
        return moved

    def opening(self) -> ir.Stmt:
        code = self.code
        left = code.op("sub", trip_count(self.loop), code.op("mul", self.number, self.size))
        return code.assign(self.live, code.op("min", left, self.size))

    def over_all(self, body: Iterable[ir.Stmt]) -> ir.Loop:
        return self.code.loop(self.number, self.code.ceiling(trip_count(self.loop), self.size), body, PLAIN)

    def each(self, body: Iterable[ir.Stmt]) -> ir.Loop:
        return self.over_all((self.opening(), *body))

    def counter(self, row: Value) -> ir.Expr:
        """What the loop's own counter is in a row of this group."""
        return counter_at(self.loop, self.code.scaled(self.number, self.size, row), self.code)

    def has(self, row: Value) -> ir.Expr:
        return self.code.op("lt", row, self.live)


def counter_at(loop: ir.Loop, step: Value, code: Code) -> ir.Expr:
    return code.op("add" if loop.step > 0 else "sub", loop.start, code.op("mul", step, abs(loop.step)))


class Tiles:
    """Cuts a loop into tiles of nearly equal length, since a short one takes as long as its neighbour.

    The first is `skew` steps short, so that the others start on a word.
    """

    def __init__(
        self, group: Group, steps: ir.Expr, longest: int | None, skew: int, whole_rows: bool
    ) -> None:
        self.code, self.lanes, self.steps = group.code, group.lanes, steps
        if group.is_wide:  # both halves of a bank fit one URAM
            words, stretch = max(URAM_WORDS // 2 // group.size, _LEAN_BURST), 1
        else:
            words, stretch = max(_TILE_WORDS // group.size, _SHORTEST_BURST), 2
        usual = min(words, _LONGEST_BURST) * self.lanes
        self.is_single = longest is not None and (whole_rows or longest <= stretch * usual)
        self.skew = skew if group.is_wide and not self.is_single else 0  # long bursts hardly gain
        if self.skew:
            self.steps = self.code.op(
                "add", steps, self.code.op("select", self.code.op("gt", steps, 0), skew, 0)
            )
        most = max(longest or 0, 1) if self.is_single else usual
        self.capacity = -(-most // self.lanes) * self.lanes
        self.size, self.count = (self.code.var(stem) for stem in ("tile_size", "tiles"))
        self.number, self.length = (self.code.var(stem) for stem in ("tile", "tile_length"))

    def opening(self) -> ir.Body:
        """The size is a whole number of words."""
        code, words = self.code, self.code.ceiling(self.steps, self.lanes)
        most = self.capacity // self.lanes
        size = code.op("min", words, most)
        if not self.is_single:  # only a few tiles need evening out, so a narrow divider will do
            few = code.op("min", words, most * most)
            parts = code.op("max", code.ceiling(few, most), 1)
            total = cast(code.op("sub", code.op("add", few, parts), 1), U16, code.loc)
            size = code.op(
                "min", cast(code.op("quot", total, cast(parts, U16, code.loc)), I64, code.loc), most
            )
        count = code.op("min", self.steps, 1) if self.is_single else code.ceiling(words, most)
        return code.assign(self.size, code.op("mul", size, self.lanes)), code.assign(self.count, count)

    @property
    def first(self) -> ir.Expr:
        """The step at which the present tile starts."""
        return (
            self.code.op("max", self.code.op("sub", self._start, self.skew), 0) if self.skew else self._start
        )

    @property
    def _start(self) -> ir.Expr:
        return const(0) if self.is_single else self.code.op("mul", self.number, self.size)

    def measure(self) -> ir.Stmt:
        code = self.code
        length = code.op("min", self.size, code.op("sub", self.steps, self._start))
        if self.skew:
            length = code.op("sub", length, code.op("select", code.op("eq", self.number, 0), self.skew, 0))
        return code.assign(self.length, length)

    def each(self, body: Iterable[ir.Stmt]) -> ir.Loop:
        return self.code.loop(self.number, self.count, (self.measure(), *body))
