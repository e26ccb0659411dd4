"""The host's side of the published sparse products."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.kernels.hosting import configured, device_of, element_of, launch, whole
from headrace.kernels.sizing import BRAM18_BYTES, URAM_WORDS, power_above
from headrace.kernels.sparse.device.published import spmv_oops, spmv_streaming, spmv_work_items

_LEAST_CAPACITY = 1 << 16

OOPS_STEPS = {"oops1": (1, True, 1), "oops2": (15, True, 1), "oops3": (16, False, 1), "oops4": (16, False, 8)}
"""Units, whether the matrix is in DDR, and partial sums."""


def work_items(
    csr: Any,
    x: NDArray[Any],
    estimate: bool,
    *,
    block: int = 16,
    units: int = 2,
    unroll: int = 2,
    lanes: int = 2,
    **options: Any,
) -> hr.Run:
    sizes = {
        "block": whole("block", block, 1, 1024),
        "units": whole("units", units, 1, 64),
        "unroll": whole("unroll", unroll, 1, 64),
        "lanes": whole("lanes", lanes, 1, 64),
    }
    if block % lanes:
        raise ValueError(f"block must be a multiple of lanes, and they are {block} and {lanes}")
    kernel = configured(spmv_work_items, element=_element(csr), **sizes, **options)
    y = np.zeros(csr.shape[0], csr.dtype)
    run = launch(kernel, csr.indptr, csr.indices, csr.data, x, y, estimate=estimate)
    return run if estimate else run.with_value(y)


def streaming(
    csr: Any, x: NDArray[Any], estimate: bool, *, units: int = 4, group: int = 10, **options: Any
) -> hr.Run:
    units, device = whole("units", units, 1, 64), device_of(options)
    capacity = power_above(len(x), _LEAST_CAPACITY if device.uram else _LEAST_CAPACITY // 8)
    room = device.uram * URAM_WORDS or device.bram18 * BRAM18_BYTES // x.itemsize
    if units * capacity > room:
        raise ValueError(
            f"the streaming design keeps x on chip, and {units} copies of {len(x):,} elements do not fit on "
            f"the {device.name}: use fewer units, or design='channels'"
        )
    sizes = {"group": whole("group", group, 1, 64), "capacity": capacity}
    storage = "uram" if device.uram else "bram"
    kernel = configured(spmv_streaming, element=_element(csr), storage=storage, **sizes, **options)
    return _in_shares(kernel, csr, x, units, estimate)


def oops(step: str, csr: Any, x: NDArray[Any], estimate: bool, **settings: Any) -> hr.Run:
    units, on_ddr, partials = OOPS_STEPS[step]
    units = whole("units", settings.pop("units", units), 1, 64)
    partials = whole("partials", settings.pop("partials", partials), 1, 64)
    device = device_of(settings)
    if on_ddr and not any(memory.name == "DDR" and memory.banks > 1 for memory in device.memories):
        raise ValueError(f"design={step!r} needs two banks of DDR, which the {device.name} does not have")
    kernel = configured(spmv_oops, element=_element(csr), on_ddr=on_ddr, partials=partials, **settings)
    return _in_shares(kernel, csr, x, units, estimate)


def _element(csr: Any) -> Any:
    if csr.indices.dtype != np.int32:
        raise ValueError("the published designs take under 2**31 rows, columns and nonzeros")
    return element_of(csr.dtype)


def _in_shares(kernel: hr.Kernel, csr: Any, x: NDArray[Any], units: int, estimate: bool) -> hr.Run:
    """Each unit gets consecutive rows, with about as many rows and nonzeros together as the others."""
    y = np.zeros(csr.shape[0], csr.dtype)
    work = csr.indptr + np.arange(len(y) + 1)
    rows = list(pairwise(np.searchsorted(work, work[-1] * np.arange(units + 1) // units)))
    entries = [slice(csr.indptr[first], csr.indptr[end]) for first, end in rows]
    run = launch(
        kernel,
        [csr.indptr[first : end + 1] for first, end in rows],
        [csr.indices[share] for share in entries],
        [csr.data[share] for share in entries],
        [x] * units,
        [y[first:end] for first, end in rows],
        estimate=estimate,
    )
    return run if estimate else run.with_value(y)
