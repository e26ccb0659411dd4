"""Tasks that turn tiles between the memory's order and the sweeps'.

A tile holds `steps` steps of a group. One half of a buffer fills while the other empties. Tiles on their way
in have rising steps, and those on their way out falling ones, as `sweeps` gives them.
"""

import numpy as np

import headrace as hr
from headrace import i32
from headrace.kernels.device import advance, rotate
from headrace.kernels.tridiagonal.device.sweeps import Design, memory, registers

TILE_BYTES = 256
"""Of each system. A shorter burst would hold an HBM bank for longer than its bytes take."""


def tile_steps(design: Design) -> int:
    return design.tile or max(TILE_BYTES // np.dtype(design.element).itemsize, design.lanes)


def transpose(source, sink, tiles, steps, live, design, inward):
    """In memory a word holds adjacent steps, and a tile goes system by system. `steps` fills whole words.

    Step s of lane l lies in bank (s + l) % lanes, so that either kind of word meets each bank once.
    """
    lanes = design.lanes
    buffer = memory(design, 2, tile_steps(design), design.turns)
    for tile in hr.range(tiles + 1, flatten=False):
        system, part, count, turn = i32(0), i32(0), i32(0), i32(0)
        for _ in hr.range(steps * live, ii=1):
            step = count if inward else steps - 1 - count
            by_system = [(part * lanes + system % lanes, system // lanes) for _ in range(lanes)]
            by_step = [(step - step % lanes + (bank - step) % lanes, turn) for bank in range(lanes)]
            if tile < tiles:
                word = registers(design)
                word[:] = source.get()
                rotate(word, system if inward else step)
                for bank, (row, column) in enumerate(by_system if inward else by_step):
                    buffer[tile & 1, row, column, bank] = word[bank]
            if tile > 0:
                word = registers(design)
                for bank, (row, column) in enumerate(by_step if inward else by_system):
                    word[bank] = buffer[1 - (tile & 1), row, column, bank]
                rotate(word, -step if inward else -system)
                sink.put(word)
            system, part = advance(system, part, steps // lanes)
            count, turn = advance(count, turn, live)


def gather_planes(source, sink, tiles, steps, live, width, design, inward):
    """In memory a tile goes plane by plane, and each step of a plane has `width` words, which take turns."""
    buffer = memory(design, 2, tile_steps(design), design.turns)
    for tile in hr.range(tiles + 1, flatten=False):
        first, row, column, count, turn = i32(0), i32(0), i32(0), i32(0), i32(0)
        for _ in hr.range(steps * live, ii=1):
            by_plane, by_step = (row, first + column), (count if inward else steps - 1 - count, turn)
            new, old = (by_plane, by_step) if inward else (by_step, by_plane)
            if tile < tiles:
                buffer[tile & 1, new[0], new[1]] = source.get()
            if tile > 0:
                sink.put(buffer[1 - (tile & 1), old[0], old[1]])
            row, column = advance(row, column, width)
            if row == steps:
                first, row = first + width, i32(0)
            count, turn = advance(count, turn, live)
