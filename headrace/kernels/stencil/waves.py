"""The forward pass of reverse time migration."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import headrace as hr
from headrace.kernels.hosting import (
    Array,
    check_contents,
    element_of,
    flag,
    float_type,
    real,
    real_array,
    whole,
)
from headrace.kernels.stencil.designs import Work
from headrace.kernels.stencil.device.rtm import HALO, STAGES, rtm
from headrace.kernels.stencil.device.tiles import WHOLE, Seams
from headrace.kernels.stencil.fitting import Fitter
from headrace.kernels.stencil.runs import StencilRun

_WORK: dict[str, Any] = {
    "order": STAGES * 2 * HALO,
    "stages": STAGES,
    "lines": STAGES * 23 * HALO,  # 20 arrays wait for the planes ahead, and vz and the pressure keep more
    "arrays": 12,  # 20, but with narrow movers
    "dsps": 0,
    "can_stripe": False,
}
_INTERIOR: Any = (..., *[slice(HALO, -HALO)] * 3)


def rtm_forward(
    fields: Any,
    steps: int,
    *,
    rho: Any = 1000.0,
    mu: Any = 0.001,
    dt: float = 0.1,
    spacing: float = 0.005,
    estimate: bool = False,
    **settings: Any,
) -> StencilRun:
    """Runge-Kutta steps of px, py, pz, vx, vy and vz, given as `fields[f, z, y, x]` or a batch of such.

    `rho` and `mu` are numbers, or arrays that broadcast to one field of each mesh.
    """
    fields = real_array("fields", fields, 4, 5)
    if fields.shape[-4] != 6:
        raise ValueError(f"fields must have the shape (6, z, y, x), or a batch of it, not {fields.shape}")
    dtype, meshes = float_type(fields), (math.prod(fields.shape[:-4]), *fields.shape[-3:])
    if not _finite("spacing", real("spacing", spacing, dtype), dtype) >= np.finfo(dtype).tiny:
        raise ValueError(f"spacing must be positive in {dtype}, not {spacing}")
    media = [_medium(name, value, meshes, dtype) for name, value in (("rho", rho), ("mu", mu))]
    padded = (meshes[0], *(size + 2 * HALO for size in meshes[1:]))
    steps, estimate = whole("steps", steps, 0, 1 << 60), flag("estimate", estimate)
    for name, array in zip(("fields", "rho", "mu"), (fields, *media), strict=True):
        check_contents(name, array, estimate)
    work = Work(padded[1:], steps, meshes[0], itemsize=dtype.itemsize, **_WORK)
    scalars = _finite("dt", real("dt", dt, dtype), dtype)[()], dtype.type(1 / spacing), steps

    def blanks(shape: tuple[int, ...], *seams: Seams) -> tuple[Any, ...]:
        blank = hr.like(shape, dtype)
        return [blank] * 6, blank, blank, *scalars, *seams

    constants = {"element": element_of(dtype)}
    kernel, design = Fitter(rtm, constants, work, lambda _: blanks((1,) * 4, WHOLE, WHOLE), settings).fit()
    layout = replace(design.layout(work), lanes=1)  # rows are not padded
    seams = layout.across.seams, layout.down.seams
    if layout.tiles >= 1 << 24 or layout.outermost >= 1 << 24:
        raise ValueError(f"fields has the shape {fields.shape}; its tiles and planes must be under 2**24")
    if estimate:
        run = kernel.estimate(*blanks(layout.stripe_shape, *seams))
        return StencilRun(run, None, design, design.cycles(work))
    by_field = np.moveaxis(np.asarray(fields).reshape(meshes[0], 6, *meshes[1:]), 1, 0)
    arrays = [layout.scatter(_with_halo(array, padded, dtype), dtype)[0] for array in (*by_field, *media)]
    run = kernel.simulate(arrays[:6], *arrays[6:], *scalars, *seams)
    value = np.stack([layout.gather([y], padded)[_INTERIOR] for y in arrays[:6]], 1).reshape(fields.shape)
    return StencilRun(run, value, design, design.cycles(work))


def rtm_pulse(shape: tuple[int, int, int], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """The published start: a Gaussian in px at the mesh's centre, and zeros in the other fields."""
    if np.array(shape, object).shape != (3,):
        raise ValueError(f"shape must be the points along z, y and x, not {shape!r}")
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"dtype must be a floating-point type, not {np.dtype(dtype)}")
    sizes = [whole("each side of shape", size) for size in shape]
    z, y, x = np.ix_(*((np.arange(size) - size // 2) / size for size in sizes))
    fields = np.zeros((6, *sizes), dtype)
    fields[0] = np.exp(-(x**2 + y**2 + z**2) / 0.1) / 3
    return fields


def _medium(name: str, value: Any, meshes: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    array = real_array(name, value, 0, 1, 2, 3, 4)
    if any(size not in (1, wanted) for size, wanted in zip(array.shape[::-1], meshes[::-1], strict=False)):
        raise ValueError(f"{name} has the shape {array.shape}, which does not broadcast to {meshes}")
    if isinstance(array, np.ndarray):
        array = _finite(name, array, dtype)
        if name == "rho" and not array.all():
            raise ValueError(f"rho must not be zero in {dtype}")
    return array


def _finite(name: str, value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        array = np.asarray(value, dtype)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite in {dtype}")
    return array


def _with_halo(array: Any, padded: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    whole_mesh = np.zeros(padded, dtype)
    whole_mesh[_INTERIOR] = array
    return whole_mesh
