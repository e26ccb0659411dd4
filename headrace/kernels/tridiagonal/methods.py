"""The five methods. Each takes a, b, c and d as meshes of shape (outer, length, inner)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import headrace as hr
from headrace.frontend.language import Like
from headrace.kernels.hosting import blank, reshaped
from headrace.kernels.sizing import pieces
from headrace.kernels.tridiagonal import designs
from headrace.kernels.tridiagonal.designs import ONE_PASS, PCR, THOMAS, TILES, Wishes
from headrace.kernels.tridiagonal.device import batched, cyclic, one_pass, tiled
from headrace.kernels.tridiagonal.layouts import Layout, Shape, lay_out, padded

_IDENTITY = 0, 1, 0, 0  # the row that pads a system
_LARGE_MESH = 1 << 19  # unknowns, from which even short systems may gain by tiles


class Solved(NamedTuple):
    x: Any
    runs: list[hr.Run]  # one whose value is true met a zero pivot


def _blanks(count: int, shape: tuple[int, ...], wishes: Wishes) -> list[Any]:
    return [blank(shape, wishes.dtype, wishes.estimate) for _ in range(count)]


def _closed(meshes: Sequence[Any], shape: Shape) -> list[Any]:
    """Padded to `shape`, with zeros for the first a and the last c."""
    if isinstance(meshes[0], Like):
        return [hr.like(shape, mesh.dtype) for mesh in meshes]
    a, b, c, d = meshes
    a, c = a.copy(), c.copy()
    a[:, 0] = c[:, -1] = 0
    return [padded(mesh, shape, padding) for mesh, padding in zip((a, b, c, d), _IDENTITY, strict=True)]


def _shares(meshes: Sequence[Any], layout: Layout) -> list[list[Any]]:
    return [layout.shares(mesh, padding) for mesh, padding in zip(meshes, _IDENTITY, strict=True)]


def thomas(meshes: Sequence[Any], wishes: Wishes) -> Solved:
    shape = meshes[0].shape
    layout = designs.choose(shape, THOMAS, wishes)
    if layout is None:
        return _long_thomas(meshes, wishes)
    x = _blanks(layout.units, layout.words, wishes)
    arguments = *_shares(meshes, layout), x, shape[1], layout.walk
    run = wishes.run(batched.batched_thomas, *arguments, design=layout.design, layout=layout.kind)
    return Solved(None if wishes.estimate else layout.joined(x, shape), [run])


def _long_thomas(meshes: Sequence[Any], wishes: Wishes) -> Solved:
    shape = meshes[0].shape
    given = [reshaped(mesh, shape[: 2 if shape[2] == 1 else 3]) for mesh in meshes]
    upper, x = _blanks(2, given[0].shape, wishes)
    run = wishes.run(batched.long_thomas, *given, upper, x, turns=designs.turns_for(wishes))
    return Solved(reshaped(x, shape), [run])


def pcr(meshes: Sequence[Any], wishes: Wishes) -> Solved:
    shape = _, length, inner = meshes[0].shape
    size, plane = math.prod(shape), length * inner
    rows = [reshaped(mesh, (size,)) for mesh in _closed(meshes, shape)]
    lanes, capacity = designs.stream_lanes(size, PCR, wishes), designs.pcr_capacity(plane, wishes)
    if capacity:
        (x,), block = _blanks(1, (size,), wishes), capacity // plane * plane
        run = wishes.run(cyclic.pcr, *rows, x, length, inner, block, lanes=lanes, capacity=capacity)
        return Solved(reshaped(x, shape), [run])
    old = _blanks(3, (size,), wishes)
    runs = [wishes.run(cyclic.normalise, *rows, *old, lanes=lanes)]
    for level in range((length - 1).bit_length()):
        new = _blanks(3, (size,), wishes)
        runs.append(wishes.run(cyclic.pcr_level, *old, *new, inner << level, lanes=lanes))
        old = new
    return Solved(reshaped(old[2], shape), runs)


def _tiling(shape: Shape, wishes: Wishes) -> tuple[Layout, int]:
    """A layout whose systems are the tiles, and how many a system has. Tiles grow to whole bursts."""
    outer, length, inner = shape
    steps = max(pieces(length, pieces(length, wishes.tile or designs.LEAST_CAPACITY)), 3)
    if not wishes.tile and outer * inner < designs.turns_for(wishes):
        most = designs.LEAST_CAPACITY * (4 if wishes.device.uram else 1)
        steps = min(max(math.isqrt(2 * length), 3), most)  # as long as the system of their ends
    layout = designs.choose((outer * pieces(length, steps), steps, inner), TILES, wishes._replace(units=1))
    if layout is None:
        raise ValueError(
            f"tiles of {steps} rows do not fit on {wishes.device.name}: give a smaller tile or fewer lanes"
        )
    while layout.share[1] != steps:
        steps = layout.share[1]
        layout = lay_out((outer * pieces(length, steps), steps, inner), layout.design)
    return layout, pieces(length, steps)


Joiner = Callable[[Sequence[Any], int, Wishes], Solved]


def _by_tiles(meshes: Sequence[Any], wishes: Wishes, join: Joiner, edge: int) -> Solved:
    outer, length, inner = meshes[0].shape
    layout, tiles = _tiling(meshes[0].shape, wishes)
    count, steps, pitch = outer * tiles, *layout.share[1:]
    whole = [reshaped(mesh, (count, steps, inner)) for mesh in _closed(meshes, (outer, tiles * steps, inner))]
    given, made = [share for (share,) in _shares(whole, layout)], _blanks(3, layout.words, wishes)
    first = wishes.run(
        tiled.reduce_tiles, given, made, edge, layout.walk, design=layout.design, layout=layout.kind
    )
    shape = count, steps, pitch
    rows = _blanks(3, shape, wishes) if wishes.estimate else [m.reshape(layout.share)[:count] for m in made]
    ends, runs = join(rows, tiles, wishes)
    (x,), lanes = _blanks(1, shape, wishes), layout.design.lanes
    if pitch == 1:
        flat = [reshaped(mesh, mesh.shape[:2]) for mesh in (*rows, ends, ends, x)]
        last = wishes.run(tiled.fill_rows, *flat, edge, lanes=lanes)
    else:
        last = wishes.run(tiled.fill_planes, *rows, ends, ends, x, edge, lanes=lanes)
    x = None if wishes.estimate else x.reshape(outer, -1, pitch)[:, :length, :inner]
    return Solved(x, [first, *runs, last])


def _join_ends(method: Method, rows: Sequence[Any], tiles: int, wishes: Wishes) -> Solved:
    count, _, pitch = rows[0].shape
    ends = _blanks(4, (count, 2, pitch), wishes)
    run = wishes.run(tiled.end_rows, *rows, *ends)
    meshes = [reshaped(mesh, (count // tiles, 2 * tiles, pitch)) for mesh in ends]
    x, runs = method(meshes, wishes._replace(lanes=None, units=1))
    return Solved(ends[0] if wishes.estimate else x.reshape(count, 2, pitch), [run, *runs])


def _join_spikes(rows: Sequence[Any], tiles: int, wishes: Wishes) -> Solved:
    count, _, pitch = rows[0].shape
    (ends,) = _blanks(1, (count, 2, pitch), wishes)
    return Solved(ends, [wishes.run(tiled.join_spikes, *rows, ends, tiles, turns=designs.turns_for(wishes))])


def _two_pass_cycles(shape: Shape, wishes: Wishes) -> float:
    return 3 * math.prod(shape) / (wishes.lanes or wishes.widest)  # with their ends


def _one_pass_layout(shape: Shape, wishes: Wishes) -> Layout | None:
    """None if the systems do not fit on chip, or if two passes are quicker."""
    layout = None if wishes.tile else designs.choose(shape, ONE_PASS, wishes)
    return layout if layout and (wishes.units or layout.cycles() < _two_pass_cycles(shape, wishes)) else None


def thomas_thomas(meshes: Sequence[Any], wishes: Wishes) -> Solved:
    shape = meshes[0].shape
    layout = _one_pass_layout(shape, wishes)
    if layout is None:
        if wishes.units not in (None, 1):
            raise ValueError(
                f"{wishes.units} units need whole systems on chip, turns of 2 or more, and no tile"
            )
        return _by_tiles(meshes, wishes, partial(_join_ends, thomas), edge=1)
    x = _blanks(layout.units, layout.words, wishes)
    arguments = *_shares(_closed(meshes, shape), layout), x, layout.walk, layout.cuts
    run = wishes.run(one_pass.one_pass, *arguments, design=layout.design, layout=layout.kind)
    return Solved(None if wishes.estimate else layout.joined(x, shape), [run])


Method = Callable[[Sequence[Any], Wishes], Solved]

METHODS: dict[str, Method] = {
    "thomas": thomas,
    "pcr": pcr,
    "thomas-thomas": thomas_thomas,
    "thomas-pcr": partial(_by_tiles, join=partial(_join_ends, pcr), edge=1),
    "spike": partial(_by_tiles, join=_join_spikes, edge=0),
}


def default_method(shape: Shape, wishes: Wishes) -> str:
    """Thomas, unless the systems are too few to fill its turns, or tiles are clearly quicker."""
    if wishes.tile:
        return "thomas-pcr"
    is_short = shape[1] <= designs.LEAST_CAPACITY
    if wishes.units or (is_short and (wishes.lanes or math.prod(shape) < _LARGE_MESH)):
        return "thomas"
    whole, cut = designs.choose(shape, THOMAS, wishes), _one_pass_layout(shape, wishes)
    rival = designs.WORTHWHILE * cut.cycles() if cut else _two_pass_cycles(shape, wishes)
    if (whole and whole.cycles() < rival) or (is_short and not cut):
        return "thomas"
    if cut:
        return "thomas-thomas"
    return "pcr" if math.prod(shape) <= 16384 else "thomas-pcr"
