"""Keeps small arrays on chip where the units would otherwise need more ports than the memory has.

The function that starts the units moves such an array through its one port, before them and after them.
A unit gets a copy of an array that it rereads, and a slice of a vector with an element for each iteration.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from headrace.hardware.storage import array_area
from headrace.ir import nodes as ir
from headrace.ir.affine import Affine
from headrace.ir.build import const, trip_count
from headrace.ir.names import mentions
from headrace.ir.ranges import ranges
from headrace.ir.types import OnChip, Partition
from headrace.ir.walk import map_expr, rewrite, statements, with_expressions
from headrace.passes.code import Code
from headrace.passes.editing import off_chip_arrays
from headrace.passes.faults import index_check
from headrace.passes.memory.caching import cached_for_units
from headrace.passes.memory.elements import Use, uses
from headrace.passes.memory.sharing import Sharing
from headrace.passes.options import Options
from headrace.passes.ragged.rows import is_wide_nest
from headrace.passes.replication.layout import granule
from headrace.passes.rows.normal_form import stays

LANES = 4
"""The elements of a slice that are moved in a cycle. More would make the units' shares coarser."""

_BRAM_SHARE = 0.25  # of the device, for the slices of one vector
_BY_WORDS = ir.Hints(pipeline=True, words=(ir.EVERY_ARRAY,))


class Slice(NamedTuple):
    """A vector that iteration `i` uses only at `i + offset`."""

    array: ir.Array
    offset: int
    capacity: int  # of each unit's slice
    is_read: bool  # whether the old values matter
    is_written: bool


def is_short_of_ports(loop: ir.Loop, options: Options) -> bool:
    if is_wide_nest(loop):  # the ragged pass lays out its own copies, from arrays that are still off chip
        return False
    most = max((system.ports for system in options.target.device.memories), default=math.inf)
    return options.optimize and loop.hints.replicate * len(off_chip_arrays(loop)) > most


def with_copies(
    sharing: Sharing, function: ir.Function, loops: Sequence[ir.Loop], options: Options
) -> ir.Function:
    """The function in which these loops find on chip the constant arrays that they reread."""
    arrays = {loop: [a for a in _own_arrays(loop) if sharing.is_constant(function, a)] for loop in loops}
    return cached_for_units(sharing, function, arrays, options) if loops else function


def slices(sharing: Sharing, function: ir.Function, loop: ir.Loop, options: Options) -> list[Slice]:
    """Only a loop with inner loops runs for much longer than its vectors take to move."""
    if loop.step != 1 or not any(map(stays, statements(loop.body))):
        return []
    trips = ranges(sharing.program, function).at(loop, trip_count(loop)).high
    size = sliced_granule(loop)
    capacity = max(-(-trips // (size * loop.hints.replicate)), 1) * size
    found = []
    for array in _own_arrays(loop):
        used = [use for statement in statements(loop.body) for use in uses(statement) if use.array == array]
        offset = _offset(loop, used)
        if offset is None or not sharing.may_touch_all(function, array):
            continue
        bram = loop.hints.replicate * array_area(_buffer(array.name, array, capacity)).bram18
        if bram > _BRAM_SHARE * options.target.device.bram18:
            why = f"each unit has a port for `{array.name}`, since no assert bounds the loop tightly"
            options.remarks.not_done(loop.loc, "replicate", why)
            continue
        is_overwritten = all(use.is_write for use in used) and any(use.statement in loop.body for use in used)
        found.append(Slice(array, offset, capacity, not is_overwritten, any(use.is_write for use in used)))
    return found


def sliced_granule(loop: ir.Loop) -> int:
    return math.lcm(granule(loop), LANES)


def _own_arrays(loop: ir.Loop) -> list[ir.Array]:
    """Those that the loop gives to no task."""
    given = {symbol for s in statements(loop.body) if isinstance(s, ir.Region) for symbol in mentions(s)}
    return [array for array in off_chip_arrays(loop) if array not in given]


def _offset(loop: ir.Loop, used: Sequence[Use]) -> int | None:
    if len({use.indices for use in used}) != 1 or len(used[0].indices) != 1:
        return None
    rest = Affine.of(used[0].indices[0]) - Affine.of(loop.counter)
    return None if rest.terms else rest.constant


def _buffer(name: str, array: ir.Array, capacity: int) -> ir.Array:
    return ir.Array(name, array.element, (capacity,), OnChip((Partition("cyclic", 0, LANES),)))


class Slicer:
    """Writes the code for one loop's slices. Each unit runs `each` of its `trips` iterations.

    Old and new values have separate buffers, so that no pipeline takes them for a recurrence.
    """

    def __init__(
        self, code: Code, loop: ir.Loop, found: Sequence[Slice], trips: ir.Expr, each: ir.Expr
    ) -> None:
        self.code, self.loop, self.found, self.trips, self.each = code, loop, found, trips, each
        self.old = {part: self._buffers(part, "old") for part in found if part.is_read}
        self.new = {part: self._buffers(part, "new") for part in found if part.is_written}

    def _buffers(self, part: Slice, role: str) -> list[ir.Array]:
        names = (
            self.code.scope.names.fresh(f"{part.array.name}_{role}") for _ in range(self.loop.hints.replicate)
        )
        return [_buffer(name, part.array, part.capacity) for name in names]

    def of_unit(self, unit: int) -> dict[ir.Symbol, ir.Array]:
        """What a unit has in the place of the first one's buffers."""
        return {buffers[0]: buffers[unit] for buffers in (*self.old.values(), *self.new.values())}

    def on_chip(self, loop: ir.Loop) -> ir.Loop:
        """The first unit's loop, in which each iteration holds its elements in variables."""
        code, slot = self.code, self.code.op("sub", loop.counter, loop.start)
        held = {part.array: code.var(f"{part.array.name}_own", part.array.element) for part in self.found}
        opening = (code.assign(held[p.array], code.load(old[0], slot)) for p, old in self.old.items())
        closing = (code.store(new[0], [slot], held[p.array]) for p, new in self.new.items())
        body = rewrite(loop.body, lambda statement: _in_variables(statement, held))
        return replace(loop, body=(*opening, *body, *closing))

    def before(self) -> Iterator[ir.Stmt]:
        for buffers in (*self.old.values(), *self.new.values()):
            yield from map(self.code.declare, buffers)
        for part, buffers in self.old.items():
            yield from self._moved(part, buffers, to_chip=True)

    def after(self) -> Iterator[ir.Stmt]:
        for part, buffers in self.new.items():
            yield from self._moved(part, buffers, to_chip=False)

    def _moved(self, part: Slice, buffers: Sequence[ir.Array], *, to_chip: bool) -> ir.Body:
        """One burst passes through all the units' slices."""
        code = self.code
        word, lane, unit, place = (code.var(stem) for stem in ("word", "lane", "unit", "place"))
        value, done = code.var("value", part.array.element), code.scaled(word, LANES, lane)
        index, slot = (
            code.op("add", code.op("add", self.loop.start, part.offset), done),
            code.scaled(place, LANES, lane),
        )
        exists = code.all(code.op("lt", done, self.trips), code.in_range(index, part.array.extents[0]))
        chosen: list[ir.Stmt] = []
        for number, buffer in enumerate(buffers):
            put, got = code.store(buffer, [slot], value), code.assign(value, code.load(buffer, slot))
            chosen += code.when(code.op("eq", unit, number), [put if to_chip else got])
        if to_chip:
            moves: ir.Body = (*code.when(exists, [code.assign(value, code.load(part.array, index))]), *chosen)
        else:
            moves = code.when(exists, [*chosen, code.store(part.array, [index], value)])
        advance = code.when(
            code.op("eq", code.scaled(place, LANES, LANES), self.each),
            [code.assign(place, 0), code.assign(unit, code.op("add", unit, 1))],
            [code.assign(place, code.op("add", place, 1))],
        )
        body = (*code.each(lane, LANES, [code.assign(value, const(0, value.type)), *moves]), *advance)
        words = code.loop(word, code.ceiling(self.trips, LANES), body, _BY_WORDS)
        return code.assign(unit, 0), code.assign(place, 0), words


def _in_variables(statement: ir.Stmt, held: Mapping[ir.Array, ir.Var]) -> ir.Body:
    used = [use for use in uses(statement) if use.array in held]
    if not used:
        return (statement,)
    checks = {use.array: index_check(use.array, 0, use.indices[0], use.loc) for use in reversed(used)}

    def load(expr: ir.Expr) -> ir.Expr:
        return held.get(expr.array, expr) if isinstance(expr, ir.Load) else expr

    new = with_expressions(statement, lambda expr: map_expr(expr, load))
    if isinstance(new, ir.Store) and new.array in held:
        new = ir.Assign(held[new.array], new.value, new.loc)
    return *checks.values(), new
