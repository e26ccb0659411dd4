"""Chooses the lanes, the chain and the tile by the models."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import headrace as hr
from headrace.kernels.sizing import URAM_WORDS, pieces, port_lanes, power_above, power_below
from headrace.kernels.stencil import models
from headrace.kernels.stencil.layout import Cut, Layout

RESOURCES = ("lut", "dsp", "bram18", "uram")
"""Those of `device.room` that limit a design."""

MOST_BANKS, LONGEST_CHAIN = 16, 1000
_BANK_COUNTS = (1, 2, 3, 4, 8)
_BRAM_WORDS = 512  # of float32
_STAGE_LUTS, _BANK_LUTS = 1200, 10_000  # a stage's counters, and the tasks that move a stripe
_SHORT_BURST = 15  # the cycles that a row of a halo takes at least
_TILE_SIDES = {2: [1 << n for n in range(10, 21)], 3: [n << e for e in range(3, 9) for n in (4, 5, 6, 7)]}


@dataclass(frozen=True)
class Work:
    """What the models need to know of a job."""

    shape: tuple[int, ...]  # of one mesh
    steps: int
    batch: int = 1
    order: int = 2  # D, of a whole step
    itemsize: int = 4
    dsps: float = 14  # for each lane of each step
    luts: float = 0
    lines: int = 0  # the rows or planes that a step keeps, if not `order`
    arrays: int = 1  # that pass through the chain
    can_stripe: bool = True
    stages: int = 1  # that a step takes

    @property
    def shortest_chain(self) -> int:
        """The steps of two stages."""
        return pieces(2, self.stages)


class Design(NamedTuple):
    """One build. It takes any batch, step count and outermost size."""

    lanes: int
    chain: int
    banks: int  # the stripes of a mesh
    columns: int  # the most of a mesh or tile
    rows: int = 1  # the same, in three dimensions
    is_tiled: bool = False
    dies: int = 1

    def layout(self, work: Work) -> Layout:
        outermost, *rows, columns = work.shape
        halo = self.chain * work.order // 2
        down, across = (
            Cut.of(math.prod(rows), self.rows, halo, 1),
            Cut.of(columns, self.columns, halo, self.banks),
        )
        return Layout(work.batch, outermost, down, across, self.lanes, len(work.shape))

    def cycles(self, work: Work) -> int:
        """By the latency model, for which tiles are further meshes of the batch."""
        layout = self.layout(work)
        return models.cycles(layout.tile, work.steps, self.lanes, self.chain, work.order, layout.tiles)

    def halo_cycles(self, work: Work) -> int:
        """Roughly, to renew the halos between passes. The published model has no such term."""
        layout = self.layout(work)
        down, across = layout.down, layout.across
        columns = (across.count - 1) * down.count * down.size * max(across.seams.before, _SHORT_BURST)
        rows = (down.count - 1) * across.count * down.halo * across.size // self.lanes
        return 2 * work.batch * layout.outermost * (columns + rows) * max((work.steps - 1) // self.chain, 0)

    def mover_luts(self, work: Work) -> int:
        """Roughly, what lies outside the chain."""
        return self.banks * work.arrays * _BANK_LUTS

    def longest_chain(self, work: Work) -> int:
        """That leaves each tile enough of its own."""
        sides = [(self.columns, work.shape[-1], self.banks), (self.rows, math.prod(work.shape[1:-1]), 1)]
        rooms = [most - Cut.least_size(0, unit) for most, length, unit in sides if length > most]
        return min([LONGEST_CHAIN // work.stages, *(room // max(2 * work.order, 1) for room in rooms)])


def lanes_per_bank(device: hr.Device, itemsize: int, clock_mhz: float) -> int:
    """A power of two, by the bandwidth model."""
    most = port_lanes(device, itemsize)
    if device.memories:
        most = min(most, models.lanes_by_bandwidth(device.memories[0].gb_per_s * 1e9, itemsize, clock_mhz))
    return power_below(most)


def choose(
    work: Work,
    device: hr.Device | str = "u280",
    clock_mhz: float | None = None,
    *,
    lanes: int | None = None,
    chain: int | None = None,
    banks: int | None = None,
    tile: tuple[int, ...] | None = None,
) -> Design:
    """The design with the fewest modelled cycles, among those that fit and have the values given.

    If none fits, it is the one that comes nearest.
    """
    device = hr.Device.named(device) if isinstance(device, str) else device
    ranked = []
    for width, stripes in _widths(work, device, clock_mhz or device.clock_mhz, lanes, banks):
        for design in _tilings(work, Design(width, 2, stripes, 0), tile):
            room, longest = _room(work, design, device), design.longest_chain(work)
            if longest >= (chain or work.shortest_chain):
                length = chain or shortest_as_fast(work, min(int(room), longest))
                design = design._replace(chain=length)
                is_needless = design.is_tiled and bool(lanes and chain)  # if the whole fits as well
                cycles = design.cycles(work) + design.halo_cycles(work)
                cycles += cycles // 20 * (stripes > 4)  # one stage of so wide a chain is a large part of it
                ranked.append((max(length / room, 1), is_needless, cycles, width * length, design))
    if not ranked:
        raise ValueError(
            f"tile={tile} is too small: a side needs twice chain x order points, and 6 for each bank"
        )
    return min(ranked)[-1]


def shortest_as_fast(work: Work, chain: int) -> int:
    """The shortest chain that needs no more passes."""
    passes = max(pieces(work.steps, max(chain, 1)), 1)
    return max(pieces(work.steps, passes), work.shortest_chain)


def _widths(
    work: Work, device: hr.Device, clock_mhz: float, lanes: int | None, banks: int | None
) -> Iterator[tuple[int, int]]:
    """Lanes, and the banks that feed them."""
    each = lanes_per_bank(device, work.itemsize, clock_mhz)
    available = min(device.memories[0].banks if device.memories else 1, MOST_BANKS) if work.can_stripe else 1
    if lanes:
        most = lanes & -lanes
        each = min(power_above(pieces(lanes, available), each), most)
        stripes = banks or (lanes // each if work.can_stripe else 1)
        if lanes % stripes or (lanes // stripes).bit_count() != 1 or stripes > MOST_BANKS:
            times = f" times {banks or f'up to {MOST_BANKS}'} banks" * work.can_stripe
            raise ValueError(f"lanes must be a power of two{times}, not {lanes}")
        yield lanes, stripes
    elif banks:
        yield banks * each, banks
    else:
        yield from ((1 << n, 1) for n in range(each.bit_length() - 1))
        yield from ((each * count, count) for count in _BANK_COUNTS if count <= available)


def _tilings(work: Work, design: Design, tile: tuple[int, ...] | None) -> Iterator[Design]:
    """Sizes are rounded up, so that one build serves many meshes."""
    _, *rows, columns = work.shape
    if tile:
        width = _multiple(tile[-1], design.lanes)
        is_tiled = columns > width or (bool(rows) and rows[0] > tile[0])
        yield design._replace(columns=width, rows=tile[0] if rows else 1, is_tiled=is_tiled)
        return
    if rows:
        width, height = _multiple(_multiple(columns, 16), design.lanes), _multiple(rows[0], 16)
        whole = design._replace(columns=width, rows=height)
    else:
        whole = design._replace(columns=_multiple(columns, design.lanes * _BRAM_WORDS))
    yield whole
    for side in _TILE_SIDES[len(work.shape)]:
        for width in {min(_multiple(side, design.lanes), whole.columns), whole.columns}:
            if width < columns or side < math.prod(rows):
                yield design._replace(columns=width, rows=min(side, whole.rows), is_tiled=True)


def _multiple(size: int, of: int) -> int:
    return max(pieces(size, of), 1) * of


def _room(work: Work, design: Design, device: hr.Device) -> float:
    """How many stages fit. RAM comes in whole blocks for each lane, which the published model leaves out."""
    lanes, lines = design.lanes, work.lines or work.order
    words, halves = design.rows * design.columns // lanes, work.itemsize // 4
    needs = {"dsp": lanes * work.dsps, "lut": lanes * work.luts + work.stages * _STAGE_LUTS}
    if device.uram and words >= URAM_WORDS // 2:
        needs["uram"] = lines * pieces(words, URAM_WORDS) * pieces(lanes * halves, 2)
    else:
        needs["bram18"] = lines * pieces(words, _BRAM_WORDS) * lanes * halves
    usable = {kind: getattr(device.room, kind) for kind in needs}
    usable["lut"] -= design.mover_luts(work)
    rooms = (usable[kind] / need for kind, need in needs.items() if need)
    return max(min(rooms, default=LONGEST_CHAIN), 1e-9)


def with_costs(work: Work, report: hr.Report, design: Design) -> Work:
    """With the costs of a lane as they are in a compiled design."""
    units = design.lanes * design.chain
    luts = max(report.resources.lut - design.chain * work.stages * _STAGE_LUTS - design.mover_luts(work), 0)
    return replace(work, dsps=report.resources.dsp / units, luts=luts / units)
