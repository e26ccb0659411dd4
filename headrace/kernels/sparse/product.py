"""The sparse product's entry points: they check the arguments, and pick a design."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

import headrace as hr
from headrace.frontend.language import Like
from headrace.kernels.hosting import check_contents, flag, launch, one_of
from headrace.kernels.sparse import channels, published
from headrace.kernels.sparse.csr import spmv_design
from headrace.kernels.sparse.geometry import PARAMETERS, geometry_for
from headrace.kernels.sparse.inputs import real_matrix, real_vector, shaped_as
from headrace.kernels.sparse.packing import Packed, packed

LARGE = 200_000
"""The rows and nonzeros together from which the default is the many-channel design."""

_PUBLISHED: dict[str, Callable[..., hr.Run]] = {
    "work_items": published.work_items,
    "streaming": published.streaming,
    **{step: partial(published.oops, step) for step in published.OOPS_STEPS},
}
DESIGNS = ("csr", "channels", *_PUBLISHED)


def spmv(a: Any, x: Any, design: str | None = None, *, estimate: bool = False, **settings: Any) -> hr.Run:
    """`a @ x`, as the run's value. `a` is any SciPy sparse matrix, a dense one, or what `pack` returned.

    `settings` are options of `hr.kernel`, such as `device`, and the design's own parameters.
    """
    one_of("design", design, (None, *DESIGNS))
    estimate = flag("estimate", estimate)
    check_contents("x", x, estimate)
    if isinstance(x, Like):
        x = np.zeros(x.shape, x.dtype)
    return shaped_as(x, _multiply(a, x, design, estimate, settings))


def _multiply(a: Any, x: Any, design: str | None, estimate: bool, settings: dict[str, Any]) -> hr.Run:
    if isinstance(a, Packed):
        return _from_packed(a, x, design, estimate, settings)
    if design in (None, "csr") and (np.iscomplexobj(a) or np.iscomplexobj(x)):
        return _from_csr(a, x, estimate, settings)
    csr = real_matrix("a", a, real_vector("x", x))
    x = np.ascontiguousarray(real_vector("x", x, csr.shape[1]), csr.dtype)
    design = design or _default(csr, settings)
    if design == "csr":
        return _from_csr(csr, x, estimate, settings)
    if design == "channels":
        return channels.multiply(
            packed(csr, geometry_for(csr.dtype, settings)), x, estimate, _options(settings)
        )
    return _PUBLISHED[design](csr, x, estimate, **settings)


def pack(a: Any, dtype: DTypeLike | None = None, **settings: Any) -> Packed:
    """`a` in the many-channel design's format, for any number of calls of `spmv`, which keep `settings`."""
    csr = real_matrix("a", a)
    if dtype is not None:
        wanted = np.dtype(one_of("dtype", np.dtype(dtype).name, ("float32", "float64")))
        csr = sparse.csr_array(csr, dtype=wanted)
    geometry, options = geometry_for(csr.dtype, settings), _options(settings)
    channels.kernel_for(geometry, options)  # checks them
    return dataclasses.replace(packed(csr, geometry), options=options)


def _default(csr: Any, settings: dict[str, Any]) -> str:
    """A parameter that only one of our designs has picks that design."""
    if settings.keys() & {"lanes", "capacity", "levels"}:
        return "csr"
    if settings.keys() & set(PARAMETERS) - {"storage"}:
        return "channels"
    return "channels" if csr.nnz + csr.shape[0] >= LARGE and csr.shape[1] < 1 << 31 else "csr"


def _options(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in PARAMETERS}


def _from_csr(a: Any, x: Any, estimate: bool, settings: dict[str, Any]) -> hr.Run:
    kernel, arguments = spmv_design(a, x, **settings)
    run = launch(kernel, *arguments, estimate=estimate)
    return run if estimate else run.with_value(arguments[-1])


def _from_packed(a: Packed, x: Any, design: str | None, estimate: bool, settings: dict[str, Any]) -> hr.Run:
    if design not in (None, "channels"):
        raise ValueError(f"a packed matrix is for design='channels', not {design!r}")
    for name in settings.keys() & set(PARAMETERS):
        raise TypeError(f"`{name}` is fixed once the matrix is packed: give it to pack")
    x = real_vector("x", x, a.shape[1])
    if x.dtype.kind == "f" and x.dtype.itemsize > a.dtype.itemsize:
        raise TypeError(f"x is {x.dtype}, and a was packed as {a.dtype}: convert x, or give pack that dtype")
    return channels.multiply(a, x, estimate, a.options | settings)
