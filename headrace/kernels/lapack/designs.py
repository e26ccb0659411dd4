"""Sizes LU's two kernels, so that by default they fit in `device.room` together."""

from __future__ import annotations

import dataclasses
import math
from functools import lru_cache
from typing import Any

import numpy as np

import headrace as hr
from headrace.kernels.blas.cores import PARAMETERS, Core, choose_core
from headrace.kernels.hosting import configured, device_of
from headrace.kernels.lapack.device import Block, swap_rows, update_and_factor
from headrace.kernels.sizing import BRAM18_BYTES, URAM_WORDS, power_above, power_below

_LEAST_CAPACITY = 256  # rows, so that one build serves all small matrices
_KINDS = ("lut", "dsp", "bram18", "uram")
_SHRINKINGS = 12  # after which a device is too small for any design
_WIDE_PORT_BYTES = 64


def choose_kernels(
    dtype: np.dtype[Any], shape: tuple[int, ...], settings: dict[str, Any]
) -> tuple[hr.Kernel, hr.Kernel]:
    """`update_and_factor` and `swap_rows`, for a matrix of this shape.

    The core's rule of thumb does not know what the panel and the ports cost. So while the reports show too
    much of a resource, the design is chosen again as for a device with less of it. Given sizes are kept.
    """
    device = budget = device_of(settings)
    work = math.prod(shape) * min(shape) // 3
    design = choose_core(dtype, work, settings, leaves_panel=True)
    _check_height(shape[0], design["core"], device)
    kernels = _kernels(design, shape, budget)
    if any(name in settings for name in PARAMETERS if name != "design"):
        return kernels
    for _ in range(_SHRINKINGS):
        used = _used(kernels, dtype)
        over = [kind for kind in _KINDS if used[kind] > getattr(device.room, kind)]
        if not over:
            break
        for kind in over:
            less = getattr(budget, kind) * getattr(device.room, kind) // used[kind]
            budget = dataclasses.replace(budget, **{kind: max(less, 1)})
        core = choose_core(dtype, work, settings | {"device": budget}, leaves_panel=True)["core"]
        kernels = _kernels(design | {"core": core}, shape, budget)
    return kernels


def swapper(design: dict[str, Any], shape: tuple[int, ...]) -> hr.Kernel:
    """Two units, if their ports are wide enough to fill a bank, and it holds the host's buffer for each."""
    options = dict(design)
    core, memories = options.pop("core"), device_of(design).memories
    size = core.element.dtype.itemsize
    fits_twice = bool(memories) and 2 * math.prod(shape) * size <= memories[0].megabytes << 20
    units = 2 if fits_twice and core.word * size >= _WIDE_PORT_BYTES else 1
    return configured(swap_rows, element=core.element, word=core.word, units=units, **options)


def _kernels(
    design: dict[str, Any], shape: tuple[int, ...], budget: hr.Device
) -> tuple[hr.Kernel, hr.Kernel]:
    panel = _panel(design["core"], shape[0], budget)
    return configured(update_and_factor, **design, **panel), swapper(design, shape)


@lru_cache(64)
def _used(kernels: tuple[hr.Kernel, hr.Kernel], dtype: np.dtype[Any]) -> dict[str, int]:
    (step, swap), arrays = kernels, (np.zeros((0, 0), dtype), np.zeros(0, np.int32))
    reports = step.report(*arrays, Block(), 0, 0, False), swap.report(*arrays, 0, 0, False)
    return {kind: sum(getattr(report.resources, kind) for report in reports) for kind in _KINDS}


def _in_bram(core: Core, device: hr.Device) -> int:
    """How many numbers a third of the BRAM holds."""
    return int(device.bram18 // 3 * BRAM18_BYTES // core.element.dtype.itemsize)


def _panel_room(core: Core, device: hr.Device) -> int:
    return max(device.uram * 2 // 3 * URAM_WORDS, _in_bram(core, device))


def _check_height(rows: int, core: Core, device: hr.Device) -> None:
    most = power_below(max(_panel_room(core, device) // core.word, _LEAST_CAPACITY))
    if rows > most:
        raise ValueError(
            f"a has {rows} rows, and a panel on {device.name} holds {most} with word={core.word}"
        )


def _panel(core: Core, rows: int, device: hr.Device) -> dict[str, Any]:
    """As wide as a tile, or as leaves it within two thirds of the URAM, or else a third of the BRAM."""
    capacity, width = power_above(rows, _LEAST_CAPACITY), min(core.tile_rows, core.tile_columns)
    while capacity * width > _panel_room(core, device) and width > core.word:
        width //= 2
    storage = "uram" if capacity * width > _in_bram(core, device) // 4 and device.uram else None
    return {"capacity": capacity, "width": width, "storage": storage}
