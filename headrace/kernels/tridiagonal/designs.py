"""Picks the lanes, turns, buffers and compute units that suit a device and a mesh."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

import headrace as hr
from headrace.kernels.hosting import configured, device_of, element_of, launch
from headrace.kernels.sizing import BRAM18_BYTES, URAM_WORDS, pieces, port_lanes, power_above, power_below
from headrace.kernels.tridiagonal.device.movers import COLUMNS
from headrace.kernels.tridiagonal.device.one_pass import WAITING
from headrace.kernels.tridiagonal.device.reorder import tile_steps
from headrace.kernels.tridiagonal.device.sweeps import Design
from headrace.kernels.tridiagonal.layouts import Layout, Shape, lay_out

MAX_LANES, MAX_UNITS, MAX_TURNS = 32, 32, 256

LEAST_CAPACITY = 256  # steps, so that one build serves all short systems
_SMALL_MESH = 1 << 15  # unknowns, below which one lane serves
WORTHWHILE = 1.1  # the least gain for which a larger design is chosen


class Wishes(NamedTuple):
    """What the caller asked for. A parameter that is None is the library's choice."""

    dtype: np.dtype[Any]
    lanes: int | None
    units: int | None
    turns: int | None
    tile: int | None
    estimate: bool
    options: dict[str, Any]  # of `hr.kernel`

    @property
    def device(self) -> hr.Device:
        return device_of(self.options)

    @property
    def widest(self) -> int:
        return port_lanes(self.device, self.dtype.itemsize)

    def run(self, kernel: hr.Kernel, *arguments: Any, **constants: Any) -> hr.Run:
        return launch(configured(kernel, **constants, **self.options), *arguments, estimate=self.estimate)


def turns_for(wishes: Wishes) -> int:
    """Enough to hide a forward step, whose cycles grow with the clock."""
    return wishes.turns or 8 * wishes.dtype.itemsize


class Cost(NamedTuple):
    """What a compute unit holds. LUTs and DSPs are for a float32 lane, from the scheduler's reports."""

    ports: int
    fields: int  # between the sweeps
    luts: int
    dsps: int
    waiting: int = 0  # words after the backward sweep's buffer, if the systems are cut into tiles on chip


THOMAS, TILES, PCR = Cost(5, 2, 5200, 16), Cost(7, 3, 9000, 32), Cost(5, 9, 9000, 32)
ONE_PASS = Cost(5, 3, 7000, 48, WAITING)


def units_in_logic(device: hr.Device, cost: Cost, lanes: int, dtype: np.dtype[Any]) -> int:
    scale = 1 if dtype == np.float32 else 2.5
    luts, dsps = scale * lanes * cost.luts + 3000 * cost.ports, scale * lanes * cost.dsps + 20 * cost.ports
    return int(min(device.room.lut / luts, device.room.dsp / dsps))


def _units_in_ram(device: hr.Device, cost: Cost, design: Design, is_reordered: bool) -> int:
    size, lanes = np.dtype(design.element).itemsize, design.lanes
    tile = 2 * tile_steps(design) * design.turns if is_reordered else 0
    stack = design.capacity * design.turns + cost.waiting
    bram = cost.ports * (3 * lanes * size // 2 + 2)  # the ports and their streams
    if design.storage != "uram":
        bram += lanes * (
            cost.ports * pieces(tile * size, BRAM18_BYTES) + cost.fields * stack * size // BRAM18_BYTES
        )
        return int(device.room.bram18 // bram)
    cells = pieces(cost.fields * lanes * size, 8 if lanes > 1 else 4)
    uram = cost.ports * lanes * pieces(tile, URAM_WORDS) + cells * pieces(stack, URAM_WORDS)
    return int(min(device.room.bram18 // bram, device.room.uram // uram))


def _cuts(length: int, cost: Cost, turns: int) -> Iterator[tuple[int, int]]:
    """The parts that a system may be cut into, each with the steps that the buffers must then hold."""
    if not cost.waiting:
        yield 1, power_above(length, LEAST_CAPACITY)
        return
    for parts in {turns // abreast for abreast in range(1, turns // 2 + 1)}:
        yield parts, max(URAM_WORDS // turns, power_above(pieces(length, parts), MAX_LANES))


def _layouts(shape: Shape, cost: Cost, wishes: Wishes) -> Iterator[Layout]:
    """Those that fit."""
    device, element = wishes.device, element_of(wishes.dtype)
    widest, turns = 1 if math.prod(shape) < _SMALL_MESH else wishes.widest, turns_for(wishes)
    ports = max(device.memories[0].ports // cost.ports, 1) if device.memories else 1
    widths = [wishes.lanes] if wishes.lanes else [1 << k for k in range(widest.bit_length())]
    for lanes, (parts, capacity) in product(widths, _cuts(shape[1], cost, turns)):
        design = Design(element, lanes, turns, capacity, "uram" if device.uram else None)
        is_reordered = lay_out(shape, design, 1, parts).kind != COLUMNS
        room = _units_in_ram(device, cost, design, is_reordered)
        most = min(room, ports, units_in_logic(device, cost, lanes, wishes.dtype))
        is_forced = room > 0 and (wishes.lanes or lanes == 1)  # the report then says whether it fits
        if most >= (wishes.units or 1) or is_forced:
            counts = [1] if widest == 1 else sorted({1, pieces(most, 2) or 1, most or 1})
            for units in [wishes.units] if wishes.units else counts:
                layout = lay_out(shape, design, units, parts)
                if (
                    is_reordered
                    or layout.kind == COLUMNS
                    or units <= _units_in_ram(device, cost, design, True)
                ):
                    yield layout


def choose(shape: Shape, cost: Cost, wishes: Wishes) -> Layout | None:
    """The smallest design that is nearly the quickest, or None if the sweeps do not fit on chip."""
    layouts = list(_layouts(shape, cost, wishes))
    least = min((layout.cycles() for layout in layouts), default=0)
    good = (layout for layout in layouts if layout.cycles() <= WORTHWHILE * least)
    return min(good, key=lambda it: (it.units * it.design.lanes, it.units, it.cycles()), default=None)


def stream_lanes(size: int, cost: Cost, wishes: Wishes) -> int:
    """For a kernel that runs along `size` elements."""
    lanes = 1 if size < _SMALL_MESH // 32 else wishes.widest
    while lanes > 1 and not units_in_logic(wishes.device, cost, lanes, wishes.dtype):
        lanes //= 2
    return wishes.lanes or lanes


def pcr_capacity(plane: int, wishes: Wishes) -> int | None:
    """The elements that cyclic reduction holds on chip, or None if a plane does not fit."""
    room = wishes.device.room.bram18 * BRAM18_BYTES // (2 * PCR.fields * wishes.dtype.itemsize)
    capacity = power_above(plane, min(16384, power_below(room // 2)))
    return capacity if capacity <= room * 0.9 else None
