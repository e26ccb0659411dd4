"""Tiled Thomas in one pass over the mesh, for systems whose tiles all take turns in one group.

    a, b, c, d --> forward --> split --> reverse --> (waits) --> settle --> backward --> x
                                 `--------------> join ------------^

The forward sweep leaves each row as x = d - a * left - c * next, where left is the last unknown of the tile
before. It also finds the tile's first unknown, as d - a * left - c * last. `join` solves for the last ones.
"""

from typing import Annotated

import headrace as hr
from headrace import i32
from headrace.kernels.device import advance, following
from headrace.kernels.tridiagonal.device.batched import SMALL
from headrace.kernels.tridiagonal.device.movers import PORT, ROWS, WRITE_PORT, Cuts, Walk, read, write
from headrace.kernels.tridiagonal.device.sweeps import (
    Batch,
    backward,
    forward,
    registers,
    reverse,
    substitute_row,
    words,
)

WAITING = 4096
"""The most words that wait for `join`, which is the depth of a URAM."""


def eliminate_row(step, row, above):
    """The pivot, then the a, c and d of this row and of the tile's first."""
    a, b, c, d = row
    a0, c0, d0, first_a, first_c, first_d = above
    if step == 0:
        first_a, first_c, first_d = 0, -1, 0
    else:
        a, b, d = -(a * a0), b - a * c0, d - a * d0
        first_a, first_c, first_d = first_a - first_c * a0, -(first_c * c0), first_d - first_c * d0
    scale = 1 / b
    return b, (a * scale, c * scale, d * scale, first_a, first_c, first_d)


def eliminate(sources, sink, batch, design):
    return forward(eliminate_row, 6, sources, sink, batch, design)


def split(source, rows, ends, batch):
    step, turn = i32(0), i32(0)
    for _ in hr.range(batch.groups * batch.steps * batch.live, ii=1):
        token = source.get()
        rows.put(token[:3])
        if step == batch.steps - 1:
            ends.put(token)
        step, turn = (following(step, batch.steps), i32(0)) if turn == batch.live - 1 else (step, turn + 1)


def by_turn(design, fields):
    """A few words for each turn, which are too few for block RAM."""
    shape, partition = (design.turns, fields, design.lanes), (hr.complete(1), hr.complete(2))
    return hr.empty(shape, design.element, partition=partition, storage="lutram")


def sweep_ends(visit, tiles, systems, latency):
    """Whether any `visit(tile, system)` is true. A system's visits are `latency` or more cycles apart."""
    tile, system, pitch, is_any = i32(0), i32(0), max(systems, latency), False
    for _ in hr.range(tiles * pitch, ii=1, distance=latency):
        if system < systems:
            is_any |= visit(tile, system)
        tile, system = advance(tile, system, pitch)
    return is_any


def join(source, sink, tiles, systems, batch, design):
    """Gives each tile's left and last, by Thomas's algorithm on one lane. Tells whether a pivot was zero."""
    lanes, is_singular = design.lanes, False
    lasts, firsts, bounds = by_turn(design, 3), by_turn(design, 3), by_turn(design, 2)
    uppers, values, belows = [hr.empty(design.turns * lanes, design.element) for _ in range(3)]

    def down(tile, system):
        at = tile * systems + system
        a, c, d = [lasts[at // lanes, field, at % lanes] for field in range(3)]
        pivot, upper = design.element(1), design.element(0)
        if tile < tiles - 1:
            first_a, first_c, first_d = [firsts[(at + systems) // lanes, f, at % lanes] for f in range(3)]
            pivot, upper, d = 1 - c * first_a, -(c * first_c), d - c * first_d
        if tile > 0:
            pivot, d = pivot - a * uppers[at - systems], d - a * values[at - systems]
        uppers[at], values[at] = upper / pivot, d / pivot
        return pivot == 0

    def up(done, system):
        at = (tiles - 1 - done) * systems + system
        last = values[at]
        if done > 0:
            last -= uppers[at] * belows[system]
            bounds[(at + systems) // lanes, 0, at % lanes] = last
        bounds[at // lanes, 1, at % lanes] = belows[system] = last
        return False

    for turn in range(design.turns):
        bounds[turn] = 0  # which stays the left of a first tile
    for _ in range(batch.groups):
        for turn in range(batch.live):
            token = source.get()
            lasts[turn], firsts[turn] = token[:3], token[3:]
        is_singular |= sweep_ends(down, tiles, systems, design.turns)
        sweep_ends(up, tiles, systems, (design.turns + 1) // 2)
        for turn in range(batch.live):
            sink.put(bounds[turn])
    return is_singular


def settle(rows, bounds, sink, batch, design):
    """Puts each tile's left and last into its rows, which leaves those of a plain backward sweep."""
    lefts, done, turn = by_turn(design, 1), i32(0), i32(0)
    for _ in hr.range(batch.groups * batch.steps * batch.live, ii=1):
        row, known, new = rows.get(), registers(design, 2), registers(design, 2)
        if done == 0:
            known[:] = bounds.get()
            lefts[turn, 0] = known[0]
        for lane in range(design.lanes):
            a, c, d = row[:, lane]
            new[0, lane], new[1, lane] = c, known[1, lane] if done == 0 else d - a * lefts[turn, 0, lane]
        sink.put(new)
        done, turn = (following(done, batch.steps), i32(0)) if turn == batch.live - 1 else (done, turn + 1)


def solve_tiles(sources, sink, tiles, systems, batch, design):
    """A group's turns go tile by tile. The first a and the last c of a system must be zero."""

    def link(fields, depth=2, storage=None):  # any deeper, and such wide words take much block RAM
        return hr.stream(design.element[fields, design.lanes], depth=depth, storage=storage)

    swept, ends, rising, settled = link(6), link(6), link(3), link(2)
    bounds = link(2, 2 * design.turns + 16)  # `reverse` gives a group's rows only as the next one's come
    falling = link(3, WAITING, design.storage)
    with hr.dataflow():
        in_tiles = eliminate(sources, swept, batch, design)
        split(swept, rising, ends, batch)
        reverse(3, rising, falling, batch, design)
        in_ends = join(ends, bounds, tiles, systems, batch, design)
        settle(falling, bounds, settled, batch, design)
        backward(substitute_row, settled, [sink], batch, design)
    return in_tiles or in_ends


@hr.kernel
def one_pass(
    a: "Annotated[hr.Ports[design.element[:, design.lanes]], PORT]",
    b: "Annotated[hr.Ports[design.element[:, design.lanes]], PORT]",
    c: "Annotated[hr.Ports[design.element[:, design.lanes]], PORT]",
    d: "Annotated[hr.Ports[design.element[:, design.lanes]], PORT]",
    x: "Annotated[hr.Ports[design.element[:, design.lanes]], WRITE_PORT]",
    walk: Walk,
    cuts: Cuts,
    *,
    design=SMALL,
    layout=ROWS,
):
    """Each unit solves the systems of its own five meshes. Tells whether any pivot was zero."""
    batch, flags = Batch(walk.groups, walk.tiles * walk.steps, walk.live), []
    systems = walk.live // cuts.pieces * design.lanes  # of a group
    links = [words(design, 5, depth=16) for _ in x]
    with hr.dataflow():
        for unit in range(len(x)):
            for mesh, link in zip((a[unit], b[unit], c[unit], d[unit]), links[unit][:4], strict=True):
                read(mesh, link, walk, layout, design, cuts)
            flags.append(solve_tiles(links[unit][:4], links[unit][4], cuts.pieces, systems, batch, design))
            write(links[unit][4], x[unit], walk, layout, design, cuts)
    return any(flags)
