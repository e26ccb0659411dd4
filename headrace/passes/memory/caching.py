"""Copies a small off-chip array on chip for the loops that reread it, gather from it or scatter to it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from headrace.errors import Loc
from headrace.hardware.area import Resources
from headrace.hardware.storage import array_area
from headrace.ir import nodes as ir
from headrace.ir.build import const, op
from headrace.ir.names import mentions
from headrace.ir.ranges import ranges
from headrace.ir.types import I64, OnChip, Partition
from headrace.ir.walk import (
    assigned,
    bodies,
    breaks,
    local_arrays,
    statements,
    with_bodies,
)
from headrace.passes.editing import Scope, ports
from headrace.passes.faults import index_check, is_steady
from headrace.passes.memory.asserted import asserted
from headrace.passes.memory.elements import redirected, uses
from headrace.passes.memory.reuse import Gain, Gains
from headrace.passes.memory.sharing import Sharing
from headrace.passes.options import Options

NAME = "cache"

LONE_ACCESS_CYCLES = 4
"""About what an access outside a burst costs, where one in a burst costs 1."""

DEVICE_SHARE = 0.75
"""Of the RAM that local arrays leave. FIFOs, adapters and routing need the rest."""

UNBOUNDED = 1 << 30
"""A dimension that may be this long has no bound but its type's."""

COPY_LANES, WORDS_IN_A_RAM = 8, 512

MOST_BRAM = 64
"""A cache that needs more BRAM18 goes to URAM if it can."""


def run(program: ir.Program, options: Options) -> ir.Program:
    if not options.optimize:
        return program
    sharing = Sharing(program)
    room = _Room(sharing, options)
    functions = list(program.functions)
    for position, function in enumerate(functions):
        if ports(function) and any(isinstance(statement, ir.Loop) for statement in statements(function.body)):
            wanted = (want for array in ports(function) for want in _wants(sharing, function, array))
            functions[position] = _Caches(sharing, function, room, options).applied(wanted)
    return program if tuple(functions) == program.functions else ir.Program(tuple(functions))


def cached_for_units(
    sharing: Sharing, function: ir.Function, arrays: Mapping[ir.Loop, Iterable[ir.Array]], options: Options
) -> ir.Function:
    """Caches, before each replicated loop, those of its arrays that gain. Every unit will have a copy."""
    caches = _Caches(sharing, function, _Room(sharing, options), options)
    return caches.applied(
        _Want(array, (loop,), loop.hints.replicate) for loop in arrays for array in arrays[loop]
    )


class _Want(NamedTuple):
    array: ir.Array
    span: ir.Body
    copies: int = 1
    row: tuple[ir.Expr, ...] = ()  # the first index, if only that row is wanted


class _Plan(NamedTuple):
    array: ir.Array
    span: ir.Body  # the statements that use the cache
    cache: ir.Array
    stops: tuple[ir.Expr, ...]  # how much of each dimension is copied
    lanes: int
    row: tuple[ir.Expr, ...]


class _Room:
    """The on-chip memory that caches may still take."""

    def __init__(self, sharing: Sharing, options: Options) -> None:
        self._sharing, self._device = sharing, options.target.device
        self._taken = Resources()

    @cached_property
    def _free(self) -> tuple[float, float]:
        used = Resources()
        for function in self._sharing.program.functions:
            own = sum(map(array_area, local_arrays(function)), Resources())
            used += own * self._sharing.instances[function.name]
        bram, uram = self._device.bram18 - used.bram18, self._device.uram - used.uram
        return max(bram, 0) * DEVICE_SHARE, max(uram, 0) * DEVICE_SHARE

    def take(self, cache: ir.Array, copies: int) -> ir.Array | None:
        """The cache in a kind of RAM that has room for it."""
        choices = [cache, replace(cache, memory=OnChip(storage="uram"))]
        for choice in choices if _area(cache).bram18 <= MOST_BRAM else reversed(choices):
            taken = self._taken + _area(choice) * copies
            if taken.bram18 <= self._free[0] and taken.uram <= self._free[1]:
                self._taken = taken
                return choice
        return None


class _Caches:
    def __init__(self, sharing: Sharing, function: ir.Function, room: _Room, options: Options) -> None:
        self.sharing, self.function, self.room, self.options = sharing, function, room, options
        self.scope = Scope(function)
        self.bounds, self.gains = ranges(sharing.program, function), Gains(sharing.program, function)

    def applied(self, wanted: Iterable[_Want]) -> ir.Function:
        planned = [plan for want in wanted if (plan := self._plan(want))]
        if not planned:
            return self.function
        return replace(
            self.function, body=_Rewriter(self.scope, planned).body(self.function.body, self.function.loc)
        )

    def _plan(self, want: _Want) -> _Plan | None:
        array, span, copies, row = want
        extents = array.extents[len(row) :]
        found = list(self.gains.of(span, array))
        if not found:
            return None
        sizes = [asserted(self.bounds, self.function, span[0]).of(extent).high for extent in extents]
        shape = tuple(
            max(min(pair), 1) for pair in zip(sizes, self._reach(array, span)[len(row) :], strict=True)
        )
        if max(shape) >= UNBOUNDED:
            return self._refuse(array, found[0], "has no bound. Assert one at the start of the kernel")
        cache = ir.Array(f"{array.name}_cache", array.element, shape, OnChip())
        if LONE_ACCESS_CYCLES * sum(gain.accesses for gain in found) < cache.size:
            return None
        if LONE_ACCESS_CYCLES * sum(gain.trusted for gain in found) < cache.size:
            why = "may take longer to copy than a loop that exits early runs. Copy it to a local array"
            return self._refuse(array, found[0], f"{why} if the loop is long")
        if not (row or self.sharing.may_touch_all(self.function, array)):
            return self._refuse(array, found[0], "is shared with other tasks")
        placed = self.room.take(cache, copies * self.sharing.instances[self.function.name])
        if placed is None:
            return self._refuse(array, found[0], f"may have {cache.size:,} elements, which do not fit")
        kept = "each row of " * len(row) + f"`{array.name}`"
        for gain in {gain.loop: gain for gain in found}.values():
            self.options.remarks.done(gain.loop.loc, NAME, f"keeps {kept}, which it {gain.how}, on chip")
        stops = tuple(
            extent if size <= room else op("min", extent, const(room), loc=span[0].loc)
            for extent, size, room in zip(extents, sizes, shape, strict=True)
        )
        lanes = COPY_LANES if copies > 1 or row else _lanes(cache)  # many units wait for it, or it recurs
        return _Plan(
            array, span, replace(placed, name=self.scope.names.fresh(placed.name)), stops, lanes, row
        )

    def _refuse(self, array: ir.Array, gain: Gain, why: str) -> _Plan | None:
        self.options.remarks.not_done(gain.loop.loc, NAME, f"`{array.name}`, which it {gain.how}, {why}")
        return None

    def _reach(self, array: ir.Array, span: ir.Body) -> list[int]:
        """For each dimension, one more than the highest index that may be used."""
        used = [use for statement in statements(span) for use in uses(statement) if use.array == array]
        highest = ([self.bounds.at(use.statement, index).high for index in use.indices] for use in used)
        return [max(axis) + 1 for axis in zip(*highest, strict=True)]


def _area(cache: ir.Array) -> Resources:
    assert isinstance(cache.memory, OnChip)
    banks = (Partition("cyclic", len(cache.shape) - 1, _lanes(cache)),)
    return array_area(replace(cache, memory=replace(cache.memory, partitions=banks)))


def _lanes(cache: ir.Array) -> int:
    """How many elements are copied in a cycle. Rows that fill several RAMs are banked for that."""
    return COPY_LANES if cache.fixed_shape[-1] >= COPY_LANES * WORDS_IN_A_RAM // 2 else 1


def _wants(sharing: Sharing, function: ir.Function, array: ir.Array) -> list[_Want]:
    """A compute unit may not copy other units' rows, so it takes its own one at a time."""
    if len(array.shape) > 1 and sharing.owns_rows(function, array):
        loops = (s for s in function.body if isinstance(s, ir.Loop) and s.hints == ir.Hints())
        if rows := [want for loop in loops if (want := _row_of(loop, array))]:
            return rows
    return [_Want(array, span) for span in _spans(function.body, array)]


def _row_of(loop: ir.Loop, array: ir.Array) -> _Want | None:
    """The row to which each iteration keeps, if there is one."""
    rows = {use.indices[0] for s in statements(loop.body) for use in uses(s) if use.array == array}
    spans = list(_spans(loop.body, array))
    is_given = any(isinstance(s, ir.Region) and array in mentions(s) for s in statements(loop.body))
    if len(rows) != 1 or len(spans) != 1 or is_given or not is_steady(row := rows.pop(), assigned(loop.body)):
        return None
    return _Want(array, spans[0], row=(row,))


def _spans(body: ir.Body, array: ir.Array) -> Iterator[ir.Body]:
    """The longest runs of statements that use the array without giving it to a task."""
    users = {s: [inner for inner in statements([s]) if array in mentions(inner)] for s in body}
    places = [position for position, statement in enumerate(body) if users[statement]]
    if not places:
        return
    span = body[places[0] : places[-1] + 1]
    is_lone_branch = len(span) == 1 and isinstance(span[0], ir.If) and span[0] not in users[span[0]]
    is_given = any(isinstance(user, ir.Region) for statement in span for user in users[statement])
    if not (is_given or is_lone_branch or breaks(span)):
        yield span
    elif len(span) > 1:
        yield from (part for position in places for part in _spans((body[position],), array))
    else:
        yield from (part for inner in bodies(span[0]) for part in _spans(inner, array))


class _Rewriter:
    def __init__(self, scope: Scope, planned: list[_Plan]) -> None:
        self.scope, self.planned = scope, planned

    def body(self, body: ir.Body, loc: Loc) -> ir.Body:
        """The copies stand at `loc`, so that a report does not take them for the user's loops."""
        inside: dict[ir.Stmt, dict[ir.Array, ir.Array]] = {}
        opening: dict[ir.Stmt, list[ir.Stmt]] = {}
        closing: dict[ir.Stmt, list[ir.Stmt]] = {}
        for plan in self.planned:
            array, span, cache, *_ = plan
            fill = ir.Declare(cache, "filled", loc), self._copy(plan, loc, to_chip=True)
            opening.setdefault(span[0], []).extend(fill)
            if any(isinstance(s, ir.Store) and s.array == array for s in statements(span)):
                closing.setdefault(span[-1], []).append(self._copy(plan, loc, to_chip=False))
            for statement in statements(span):
                inside.setdefault(statement, {})[array] = cache

        def change(old: ir.Stmt) -> ir.Body:
            new = redirected(with_bodies(old, walk), inside.get(old, {}), self.scope)
            return *opening.get(old, ()), *new, *closing.get(old, ())

        def walk(inner: ir.Body) -> ir.Body:
            return tuple(new for old in inner for new in change(old))

        return walk(body)

    def _copy(self, plan: _Plan, loc: Loc, *, to_chip: bool) -> ir.Stmt:
        counters = tuple(ir.Var(self.scope.names.fresh("element"), I64) for _ in plan.stops)
        ends = (plan.array, (*plan.row, *counters)), (plan.cache, counters)
        source, target = ends if to_chip else reversed(ends)
        stops = list(plan.stops)
        for row in plan.row:  # the source may guard its accesses to a row that does not exist
            exists = index_check(plan.array, 0, row, loc).condition
            stops[0] = op("select", exists, stops[0], const(0), loc=loc)
        nest: ir.Stmt = ir.Store(*target, ir.Load(*source, loc), loc)
        for counter, stop in zip(reversed(counters), reversed(stops), strict=True):
            hints = ir.Hints(vectorize=plan.lanes if counter is counters[-1] else 1)
            nest = ir.Loop(counter, const(0), stop, 1, (nest,), hints, loc)
        return nest
