"""Moves meshes between memory and the sweeps, in bursts, whichever axis the systems lie along.

    load --> reorder --> (the sweeps) --> reorder --> store

A mesh is an array of words. A *strand* is the systems that share their bursts. It has one in each tile.
"""

from typing import NamedTuple

import headrace as hr
from headrace import i32, u16
from headrace.kernels.tridiagonal.device.reorder import gather_planes, transpose
from headrace.kernels.tridiagonal.device.sweeps import words

ROWS, PLANES, COLUMNS = "rows", "planes", "columns"
"""The layouts: systems along the last axis, across narrow planes, and across wide ones."""

PORT = hr.axi(burst=16, outstanding=32)
WRITE_PORT = hr.axi(burst=64, outstanding=32)  # the adapter idles after each whole burst

_SLACK = 32  # words beside a port, to cover the pauses between tiles


class Walk(NamedTuple):
    """Sizes and addresses count words. The groups form `abreast` columns of `bands`."""

    groups: i32
    tiles: i32  # of a group
    steps: i32  # of a tile
    live: i32
    width: i32  # the turns of a strand
    burst: u16
    strands: u16  # of a group
    last: i32  # the last strand of a column, which also fills any places that its last group has spare
    bands: i32
    abreast: i32
    strand_stride: i32
    tile_stride: i32


class Cuts(NamedTuple):
    """The pieces of a system that take turns as if they were systems. A walk is that of the first ones."""

    pieces: i32
    stride: i32


def visit(move, walk, cuts, layout, rising):
    """Calls `move` with each word's address. The nest is perfect, so that no burst waits for the last."""
    for column in range(walk.abreast if layout == COLUMNS else 1):
        for band in range(walk.bands):
            for count in range(walk.tiles):
                for piece in range(1 if cuts is None else cuts.pieces):
                    for place in range(walk.strands):
                        strand = min(i32(band) * walk.strands + i32(place), walk.last)
                        tile = i32(count) if rising else walk.tiles - 1 - i32(count)
                        start = strand * walk.strand_stride + tile * walk.tile_stride
                        start += i32(column) * walk.burst
                        if cuts is not None:
                            start += i32(piece) * cuts.stride
                        for k in hr.range(walk.burst, ii=1, flatten=True):
                            move(int(start) + k)


def load(mesh, sink, walk, cuts, layout):
    visit(lambda address: sink.put(mesh[address]), walk, cuts, layout, True)


def store(source, mesh, walk, cuts, layout):
    def move(address):
        mesh[address] = source.get()

    visit(move, walk, cuts, layout, False)


def reorder(source, sink, walk, layout, design, inward):
    tiles = walk.groups * walk.tiles
    if layout == ROWS:
        transpose(source, sink, tiles, walk.steps, walk.live, design, inward)
    else:
        gather_planes(source, sink, tiles, walk.steps, walk.live, walk.width, design, inward)


def read(mesh, sink, walk, layout, design, cuts=None):
    """Gives a mesh's words in the order that the sweeps take them."""
    if layout == COLUMNS:
        load(mesh, sink, walk, cuts, layout)
    else:
        (link,) = words(design, 1, _SLACK)
        with hr.dataflow():
            load(mesh, link, walk, cuts, layout)
            reorder(link, sink, walk, layout, design, True)


def write(source, mesh, walk, layout, design, cuts=None):
    """Stores words that come in the order that the sweeps give them."""
    if layout == COLUMNS:
        store(source, mesh, walk, cuts, layout)
    else:
        (link,) = words(design, 1, _SLACK)
        with hr.dataflow():
            reorder(source, link, walk, layout, design, False)
            store(link, mesh, walk, cuts, layout)
