"""The heat equation by alternating directions: the host's side."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.kernels import hosting
from headrace.kernels.hosting import Array
from headrace.kernels.pde.choosing import choose
from headrace.kernels.pde.designs import HeatDesign
from headrace.kernels.pde.device.heat import adi_chained, adi_tiled
from headrace.kernels.pde.device.job import Job
from headrace.kernels.sizing import pieces

LONGEST_SIDE = 1 << 16
LARGEST_PLANE = 1 << 22


def adi_heat(
    u: Any,
    steps: int,
    dims: int = 2,
    *,
    lam: float = 1.0,
    lanes: int | None = None,
    chain: int | None = None,
    units: int | None = None,
    tiled: bool | None = None,
    old_values: str | None = None,
    estimate: bool = False,
    **settings: Any,
) -> hr.Run:
    """`u` after `steps` time steps of the heat equation, with its boundary held fixed. `lam` is dt / h².

    `u` is a mesh of `dims` dimensions, or a batch of them along a leading axis. Each of `units` works on
    `lanes` points of `chain` time steps in a cycle. A `tiled` design keeps only a part of a mesh on chip.
    `old_values` says where a chained step's input waits for its change: "chip" or "hbm".
    """
    asked = {"lanes": lanes, "chain": chain, "units": units, "tiled": tiled, "old_values": old_values}
    (u, steps, dims), estimate = _checked(u, steps, dims), hosting.flag("estimate", estimate)
    design, dtype = (
        adi_design(u, steps, dims, device=hosting.device_of(settings), **asked),
        hosting.float_type(u),
    )
    lam = hosting.real("lam", lam, dtype)
    if not 0 <= lam < np.inf:
        raise ValueError(f"lam must be finite, and 0 or more, not {lam}")
    hosting.check_contents("u", u, estimate)
    mesh, batch = _device_meshes(u, dims)
    job = design.job(mesh, pieces(batch, design.units))
    shape = int(job.count), design.lanes
    ports = 4 if design.tiled else 2
    arrays = [[hosting.blank(shape, dtype, estimate) for _ in range(design.units)] for _ in range(ports)]
    if batch and not estimate:
        for share, meshes in _shares(arrays[0], np.reshape(u, (batch, *mesh)), job, design):
            share[:] = meshes

    kernel = hosting.configured(adi_tiled if design.tiled else adi_chained, design=design, **settings)
    run = hosting.launch(kernel, *arrays, lam, job, steps, estimate=estimate)
    if estimate:
        return run
    if not batch:
        return run.with_value(hosting.converted(u, dtype, copy=True))
    passes = steps + 1 if design.tiled else pieces(steps, design.chain)
    result = np.empty((batch, *mesh), dtype)
    for share, meshes in _shares(arrays[passes % 2], result, job, design, design.tiled and passes % 2 == 1):
        meshes[:] = share
    return run.with_value(result.reshape(u.shape))


def adi_design(u: Any, steps: int, dims: int = 2, *, device: Any = "u280", **asked: Any) -> HeatDesign:
    """The design that `adi_heat` builds for these arguments. It compiles nothing."""
    u, steps, dims = _checked(u, steps, dims)
    mesh, batch = _device_meshes(u, dims)
    if max(mesh) > LONGEST_SIDE:
        raise ValueError(f"each side of u's meshes may have at most {LONGEST_SIDE:,} points, not {mesh}")
    base = HeatDesign(hosting.element_of(hosting.float_type(u)), dims)
    design = choose(base, mesh, batch, steps, hosting.device_of({"device": device}), **asked)
    if not design.has_row_groups and math.prod(mesh[-2:]) > LARGEST_PLANE:
        raise ValueError(
            f"a plane of u stays on chip, so it has at most {LARGEST_PLANE:,} points, not {mesh[-2:]}"
        )
    return design


def _checked(u: Any, steps: Any, dims: Any) -> tuple[Array, int, int]:
    dims, steps = hosting.whole("dims", dims, 2, 3), hosting.whole("steps", steps, 0, 1 << 30)
    return hosting.real_array("u", u, dims, dims + 1), steps, dims


def _device_meshes(u: Array, dims: int) -> tuple[tuple[int, ...], int]:
    """Their shape and their number. Meshes that are all boundary never change, so the device gets none."""
    mesh = u.shape[-dims:]
    return (mesh, math.prod(u.shape[:-dims])) if min(mesh) >= 3 else ((3,) * dims, 0)


def _shares(
    arrays: list[Array], meshes: NDArray[Any], job: Job, design: HeatDesign, is_flipped: bool = False
) -> list[tuple[NDArray[Any], NDArray[Any]]]:
    """Views of each unit's array, without its padding, and of the meshes that belong there."""
    each, pairs = pieces(len(meshes), design.units), []
    for unit, array in enumerate(arrays):
        own = meshes[unit * each : (unit + 1) * each]
        padded = np.asarray(array).reshape(each, *meshes.shape[1:-1], int(job.words) * design.lanes)
        if is_flipped:
            padded = padded[::-1, ::-1]
        pairs.append((padded[: len(own), ..., : meshes.shape[-1]], own))
    return pairs
