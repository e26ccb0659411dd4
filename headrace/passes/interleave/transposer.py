"""The task that turns tiles between the memory's order, row by row, and the computation's, step by step.

One pipeline fills half of a buffer with a tile while it empties the other half. With several lanes, a word
of the memory holds adjacent steps and one of the computation adjacent rows. The element of lane `l` and
place `p` lies in bank `(l + p) % lanes`, so that either kind of word touches each bank once.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from headrace.ir import nodes as ir
from headrace.ir.build import const
from headrace.passes.code import Value
from headrace.passes.interleave.group import Group, Tiles
from headrace.passes.interleave.sites import Site
from headrace.passes.interleave.words import Word


class _Tile(NamedTuple):
    half: ir.Expr
    rows: ir.Expr
    length: ir.Expr


class _Place(NamedTuple):
    """Where a word lies in the buffer: its part `k` is in bank `k + shift`."""

    bank: ir.Expr  # counts the banks
    slot: ir.Expr
    shift: ir.Expr
    exists: ir.Expr  # whether this bank's part is within the tile


def transposer(group: Group, tiles: Tiles, site: Site, rows: ir.Stream, turns: ir.Stream) -> ir.Body:
    return _Transposer(group, tiles, site, rows, turns).body()


class _Transposer:
    def __init__(self, group: Group, tiles: Tiles, site: Site, rows: ir.Stream, turns: ir.Stream) -> None:
        self.group, self.tiles, self.site, self.rows, self.turns = group, tiles, site, rows, turns
        self.code, self.lanes = group.code, group.lanes
        shape = (self.lanes, 2 * group.turns * tiles.capacity)
        self.buffer = group.placed(self.code.array(f"{site.target.name}_tiles", site.element, shape, [0]))

    def body(self) -> ir.Body:
        """A further group, of one empty tile, empties the last. A loop of its own would double the logic."""
        code, group, tiles = self.code, self.group, self.tiles
        half, held_rows, held_length, rows, length = map(
            code.var, ("half", "held_rows", "held_length", "new_rows", "new_length")
        )
        new, held = _Tile(half, rows, length), _Tile(code.op("sub", 1, half), held_rows, held_length)
        is_real = code.op("gt", group.live, 0)
        each = (
            code.assign(rows, code.op("max", group.live, 0)),
            code.assign(length, code.op("select", is_real, tiles.length, 0)),
            *self._round(new, held),
            code.assign(half, code.op("xor", half, 1)),
            code.assign(held_rows, rows),
            code.assign(held_length, length),
        )
        rounds = replace(tiles.each(each), stop=code.op("select", is_real, tiles.count, 1))
        groups = group.each([rounds])
        assert groups.stop is not None
        return (
            code.declare(self.buffer),
            *tiles.opening(),
            *(code.assign(variable, 0) for variable in (half, held_rows, held_length)),
            replace(groups, stop=code.op("add", groups.stop, 1)),
        )

    def _round(self, new: _Tile, held: _Tile) -> ir.Body:
        code = self.code
        row, number, turn, step = (code.var(stem) for stem in ("row", "word", "turn", "step"))
        words = code.op("quot", self.tiles.size, self.lanes)
        in_memory, in_turns = (held, new) if self.site.is_write else (new, held)
        by_rows = self._by_rows(in_memory, row, number)
        exists = code.op(
            "lt", code.scaled(row, words, number), code.op("mul", in_turns.length, self.group.turns)
        )
        advance = code.when(
            code.op("eq", turn, self.group.turns - 1),
            [
                code.assign(turn, 0),
                code.assign(step, self.code.narrowed(code.op("add", step, 1), self.tiles.capacity)),
            ],
            [code.assign(turn, self.code.narrowed(code.op("add", turn, 1), self.group.turns))],
        )
        by_turns = code.when(exists, [*self._by_turns(in_turns, turn, step), *advance])
        each = (*by_turns, *by_rows) if self.site.is_write else (*by_rows, *by_turns)
        apart = ir.Hints(distances=((self.buffer.name, None),))  # the two halves never meet
        nest = code.loop(
            row, self.group.size, [code.loop(number, words, each, replace(apart, flatten=True))], apart
        )
        return code.assign(turn, 0), code.assign(step, 0), nest

    def _slot(self, tile: _Tile, turn: Value, word: Value, lane: Value) -> ir.Expr:
        """The lane comes last, so that the banks share the rest of the arithmetic."""
        code, words = self.code, self.tiles.capacity // self.lanes
        line = code.scaled(code.scaled(tile.half, words, word), self.group.turns, turn)
        return code.scaled(self.code.narrowed(line, 2 * words * self.group.turns - 1), self.lanes, lane)

    def _is_within(self, part: ir.Expr, word: ir.Expr, count: ir.Expr) -> ir.Expr:
        """Whether a part of a word is among the first `count`. Each bank needs only a narrow comparison."""
        code = self.code
        left = code.op("sub", count, code.op("mul", word, self.lanes))
        return code.op("lt", part, code.op("min", code.op("max", left, 0), self.lanes))

    def _around(self, index: ir.Expr) -> ir.Expr:
        """Modulo the lanes, for an index under twice that."""
        code = self.code
        if self.lanes.bit_count() == 1:
            return code.op("and", index, self.lanes - 1) if self.lanes > 1 else const(0)
        return code.op("select", code.op("ge", index, self.lanes), code.op("sub", index, self.lanes), index)

    def _back(self, bank: ir.Expr, by: ir.Expr) -> ir.Expr:
        return self._around(self.code.op("sub", self.code.op("add", bank, self.lanes), by))

    def _split(self, index: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
        rest = self.code.op("rem", index, self.lanes) if self.lanes > 1 else const(0)
        return self.code.op("quot", index, self.lanes), rest

    def _by_rows(self, tile: _Tile, row: ir.Var, number: ir.Var) -> ir.Body:
        code, bank = self.code, self.code.lane(self.lanes, "bank")
        turn, lane = self._split(row)
        exists = self._is_within(self._back(bank, lane), number, tile.length)
        place = _Place(bank, self._slot(tile, turn, number, lane), lane, exists)
        has_word = code.op("lt", number, code.ceiling(tile.length, self.lanes))
        moves = self._empty(self.rows, place) if self.site.is_write else self._fill(self.rows, place)
        return code.when(code.all(code.op("lt", row, tile.rows), has_word), moves)

    def _by_turns(self, tile: _Tile, turn: ir.Var, step: ir.Var) -> ir.Body:
        code, bank = self.code, self.code.lane(self.lanes, "bank")
        column = code.op("sub", code.op("sub", tile.length, 1), step) if self.site.is_backward else step
        number, offset = self._split(column)
        lane = self._back(bank, offset)
        place = _Place(
            bank, self._slot(tile, turn, number, lane), offset, self._is_within(lane, turn, tile.rows)
        )
        return self._fill(self.turns, place) if self.site.is_write else self._empty(self.turns, place)

    def _fill(self, stream: ir.Stream, place: _Place) -> ir.Body:
        code, word = self.code, Word(stream, self.code)
        stored = code.store(self.buffer, [place.bank, place.slot], word[self._back(place.bank, place.shift)])
        return *word.open(), word.get(), *code.each(place.bank, self.lanes, [stored])

    def _empty(self, stream: ir.Stream, place: _Place) -> ir.Body:
        code, part = self.code, self.code.lane(self.lanes, "part")
        word, banks = Word(stream, code), Word(stream, code)
        fetched = banks.set(place.bank, code.load(self.buffer, place.bank, place.slot))
        rotated = word.set(part, banks[self._around(code.op("add", part, place.shift))])
        return (
            *word.open(),
            *banks.open(),
            *code.each(place.bank, self.lanes, code.when(place.exists, [fetched])),
            *code.each(part, self.lanes, [rotated]),
            word.put(),
        )
