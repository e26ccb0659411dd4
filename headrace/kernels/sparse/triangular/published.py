"""Lays a matrix out for the five published designs, and runs them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.kernels.hosting import Array, Relaunched, configured, device_of, element_of, launch, real, whole
from headrace.kernels.sparse.sizing import ram_for
from headrace.kernels.sparse.triangular.analysis import LevelSets, starts_of
from headrace.kernels.sparse.triangular.device.channels import BATCH, sptrsv_channel
from headrace.kernels.sparse.triangular.device.lanes import BLANK
from headrace.kernels.sparse.triangular.device.rows import sptrsv_level, sptrsv_simple
from headrace.kernels.sparse.triangular.device.waiting import sptrsv_wait

LAUNCH_US = 55.0
"""The least time that a level took on the paper's board."""

_MOST = {"unroll": 16, "block_size": 64, "units": 16}


class Groups(NamedTuple):
    """The rows, level by level, in groups of `unroll` entries."""

    starts: NDArray[np.int32]
    places: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: NDArray[Any]
    diagonal: NDArray[Any]


def grouped(sets: LevelSets, unroll: int, dtype: np.dtype[Any]) -> Groups:
    lengths = np.diff(sets.starts)
    counts = np.maximum(-(-lengths[sets.order] // unroll), 1)
    starts = starts_of(counts)
    places = 2 * (np.arange(starts[-1], dtype=np.int32) - np.repeat(starts[:-1], counts))
    places[starts[1:] - 1] += 1
    shifts = starts[_positions(sets)].astype(np.int64) * unroll - sets.starts[:-1]
    seats = np.repeat(shifts, lengths) + np.arange(len(sets.columns))
    columns, values = np.full((len(places), unroll), BLANK, np.int32), np.zeros((len(places), unroll), dtype)
    columns.reshape(-1)[seats], values.reshape(-1)[seats] = sets.columns, sets.values
    return Groups(starts, places, columns, values, sets.diagonal[sets.order].astype(dtype))


def _positions(sets: LevelSets) -> NDArray[np.int32]:
    positions = np.empty_like(sets.order)
    positions[sets.order] = np.arange(sets.rows)
    return positions


def _by_position(sets: LevelSets, unroll: int, dtype: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The columns as positions, and how many positions each row needs."""
    groups = sets.layout(grouped, unroll, dtype)
    columns = np.append(_positions(sets), np.int32(BLANK))[groups.columns]
    return columns, np.maximum.reduceat(columns.reshape(-1), groups.starts[:-1].astype(np.int64) * unroll) + 1


def _prepare(
    kernel: hr.Kernel, sets: LevelSets, b: NDArray[Any], settings: dict[str, Any]
) -> tuple[hr.Kernel, Groups, NDArray[Any]]:
    sizes = {name: whole(name, settings[name], 1, most) for name, most in _MOST.items() if name in settings}
    kernel = configured(kernel, **settings | sizes, element=element_of(b.dtype))
    return kernel, sets.layout(grouped, kernel.constants["unroll"], b.dtype), np.zeros_like(b)


def _on_chip(design: str, b: NDArray[Any], vectors: int, settings: dict[str, Any]) -> dict[str, Any]:
    device = device_of(settings)
    ram = ram_for(len(b), vectors, 1, b.dtype, device)
    if ram is None:
        raise ValueError(f'design "{design}" cannot hold {len(b):,} rows on {device.name}. Use "channel".')
    return settings | ram._asdict()


def simple(sets: LevelSets, b: NDArray[Any], estimate: bool, **settings: Any) -> hr.Run:
    kernel, (starts, _, *entries), x = _prepare(sptrsv_simple, sets, b, settings)
    return launch(
        kernel, sets.level_starts, sets.order, starts, *entries, b, x, estimate=estimate
    ).with_value(x)


def channel(sets: LevelSets, b: NDArray[Any], estimate: bool, **settings: Any) -> hr.Run:
    kernel, groups, x = _prepare(sptrsv_channel, sets, b, settings)
    batch_starts = np.union1d(sets.level_starts, np.arange(0, sets.rows, BATCH)).astype(np.int32)
    return launch(kernel, batch_starts, sets.order, *groups, b, x, estimate=estimate).with_value(x)


def cached(sets: LevelSets, b: NDArray[Any], estimate: bool, **settings: Any) -> hr.Run:
    return channel(sets, b, estimate, **_on_chip("cached", b, 1, settings))


def wait(sets: LevelSets, b: NDArray[Any], estimate: bool, units: int = 4, **settings: Any) -> hr.Run:
    settings = _on_chip("wait", b, whole("units", units, 1, _MOST["units"]), settings | {"units": units})
    kernel, groups, x = _prepare(sptrsv_wait, sets, b, settings)
    columns, needs = sets.layout(_by_position, kernel.constants["unroll"], b.dtype)
    matrix = sets.order, groups.starts, needs, groups.places, columns, groups.values, groups.diagonal
    return launch(kernel, *matrix, b, x, estimate=estimate).with_value(x)


def levels(
    sets: LevelSets, b: NDArray[Any], estimate: bool, launch_us: float = LAUNCH_US, **settings: Any
) -> hr.Run:
    """The cycles are those of all launches. The tables, and the testbench, are those of the longest."""
    if not 0 <= real("launch_us", launch_us, np.dtype(np.float64)) < np.inf:
        raise ValueError(f"launch_us must be finite, and 0 or more, not {launch_us}")
    kernel, (starts, _, *entries), x = _prepare(sptrsv_level, sets, b, settings)

    def launches(b: Array, x: Array, estimate: bool) -> Iterator[hr.Run]:
        for first, stop in list(pairwise(sets.level_starts)) or [(0, 0)]:
            yield launch(kernel, first, stop, sets.order, starts, *entries, b, x, estimate=estimate)

    cycles, longest, absent = 0, None, hr.like(x.shape, x.dtype)
    for run in launches(b, x, estimate):
        cycles += (run.cycles or 0) + round(launch_us * run.report.clock_mhz)
        longest = max(longest or run, run, key=lambda each: each.cycles or 0)
    assert longest is not None
    return Relaunched(longest, x, cycles, lambda: launches(absent, absent, True))
