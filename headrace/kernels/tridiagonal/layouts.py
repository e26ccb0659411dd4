"""Lays a mesh out in words, shares it among compute units, and plans their bursts.

Every problem is a mesh of shape (outer, length, inner), whose systems run along the middle axis. The host
pads it and cuts it into shares, but never transposes it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.frontend.language import Like
from headrace.kernels.hosting import Array
from headrace.kernels.sizing import pieces
from headrace.kernels.tridiagonal.device.movers import COLUMNS, PLANES, ROWS, Cuts, Walk
from headrace.kernels.tridiagonal.device.one_pass import WAITING
from headrace.kernels.tridiagonal.device.reorder import TILE_BYTES, tile_steps
from headrace.kernels.tridiagonal.device.sweeps import Design

Shape: TypeAlias = tuple[int, int, int]

_BANK_BYTES_A_CYCLE, _BURST_CYCLES = 52, 2.75  # of HBM at 250 MHz. They only rank the layouts


class Layout(NamedTuple):
    kind: str
    design: Design
    units: int
    cut: int  # the axis that the units divide
    share: Shape  # of each unit, with its padding
    walk: Walk
    cuts: Cuts | None = None

    @property
    def words(self) -> tuple[int, int]:
        return self.share[0] * self.share[1] * self.share[2] // self.design.lanes, self.design.lanes

    def shares(self, mesh: Array, padding: float) -> list[Array]:
        """Views of the mesh, where it needs no padding and they are contiguous."""
        if isinstance(mesh, Like):
            return [hr.like(self.words, mesh.dtype)] * self.units
        size = self.share[self.cut]
        parts = np.split(mesh, range(size, size * self.units, size), self.cut)
        return [padded(part, self.share, padding).reshape(self.words) for part in parts]

    def joined(self, shares: Sequence[Any], shape: Shape) -> NDArray[Any]:
        whole = np.concatenate([share.reshape(self.share) for share in shares], self.cut)
        return np.ascontiguousarray(whole[: shape[0], : shape[1], : shape[2]])

    def cycles(self) -> float:
        """Roughly: those of the sweeps or the ports, and a group more to fill and drain."""
        walk, word = self.walk, self.design.lanes * np.dtype(self.design.element).itemsize
        burst = max(walk.burst * word / _BANK_BYTES_A_CYCLE, _BURST_CYCLES)
        count = int(self.cuts.pieces) if self.cuts else 1
        tile = max(walk.steps * self.design.turns, count * walk.strands * burst)
        group, join = walk.tiles * tile, self._join_cycles()
        stall = max(join - min(group, WAITING * tile / (int(walk.steps) * walk.live)), 0)
        return float((walk.groups + 1) * group + walk.groups * stall + join + 2 * tile)

    def _join_cycles(self) -> int:
        """Of the two sweeps over the ends of a group's parts."""
        if self.cuts is None:
            return 0
        parts, turns = int(self.cuts.pieces), self.design.turns
        systems = int(self.walk.live) // parts * self.design.lanes
        return int(parts * (max(systems, turns) + max(systems, turns // 2)) + 4 * turns)


def padded(mesh: NDArray[Any], shape: Shape, padding: float) -> NDArray[Any]:
    if mesh.shape == shape:
        return np.ascontiguousarray(mesh)
    whole = np.full(shape, padding, mesh.dtype)
    whole[: mesh.shape[0], : mesh.shape[1], : mesh.shape[2]] = mesh
    return whole


def lay_out(shape: Shape, design: Design, units: int = 1, parts: int = 1) -> Layout:
    """The quickest layout whose padded systems fit the design, once they are cut into `parts`."""
    outer, length, inner = shape[0], pieces(shape[1], parts), shape[2]
    narrowed = design._replace(turns=design.turns // parts)
    shares = {0: (pieces(outer, units), length, inner)}
    if units > 1 and inner > 1:
        shares[2] = outer, length, pieces(inner, units)
    layouts = (
        _repeated(Layout(kind, design, units, cut, padded_share, walk), parts)
        for cut, share in shares.items()
        for kind, padded_share, walk in (
            _along(share, narrowed, parts == 1) if inner == 1 else _across(share, narrowed)
        )
        if padded_share[1] <= design.capacity
    )
    return min(layouts, key=Layout.cycles)


def _repeated(layout: Layout, parts: int) -> Layout:
    """From the layout of the systems' first parts to that of them all."""
    if parts == 1:
        return layout
    (outer, length, inner), walk = layout.share, layout.walk
    return layout._replace(
        share=(outer, parts * length, inner),
        walk=walk._replace(live=parts * walk.live, strand_stride=parts * walk.strand_stride),
        cuts=Cuts(parts, walk.strand_stride),
    )


def _grouped(strands: int, most: int) -> tuple[int, int]:
    """The fewest groups, and the strands of each."""
    groups = pieces(strands, most)
    return groups, pieces(strands, groups)


def _along(shape: Shape, design: Design, is_whole: bool) -> Iterator[tuple[str, Shape, Walk]]:
    lanes, turns = design.lanes, pieces(shape[0], design.lanes)
    groups, live = _grouped(turns, design.turns)
    for words in range(tile_steps(design) // lanes, 0, -1):
        steps = words * lanes
        tiles = pieces(shape[1], steps)
        together = lanes if tiles == 1 and is_whole else 1  # rows that follow each other can share a burst
        burst, strands, last = words * together, live * lanes // together, turns * lanes // together - 1
        walk = Walk(groups, tiles, steps, live, 1, burst, strands, last, groups, 1, tiles * burst, burst)
        yield ROWS, (turns * lanes, tiles * steps, 1), walk


def _across(shape: Shape, design: Design) -> Iterator[tuple[str, Shape, Walk]]:
    outer, length, inner = shape
    words = pieces(inner, design.lanes)
    for burst in range(min(words, design.turns), 0, -1):
        abreast, (bands, strands) = pieces(words, burst), _grouped(outer, design.turns // burst)
        pitch = abreast * burst
        addresses = burst, strands, outer - 1, bands, abreast, length * pitch, pitch
        walk = Walk(bands * abreast, length, 1, strands * burst, burst, *addresses)
        yield COLUMNS, (outer, length, pitch * design.lanes), walk
    if words <= design.turns and inner * np.dtype(design.element).itemsize < TILE_BYTES:
        groups, strands = _grouped(outer, design.turns // words)
        for steps in range(tile_steps(design), 0, -1):
            tiles, burst = pieces(length, steps), steps * words
            addresses = burst, strands, outer - 1, groups, 1, tiles * burst, burst
            walk = Walk(groups, tiles, steps, strands * words, words, *addresses)
            yield PLANES, (outer, tiles * steps, words * design.lanes), walk
