"""The host's side of the product from plain CSR, which sizes the design for the matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import headrace as hr
from headrace.kernels.hosting import configured
from headrace.kernels.sizing import BRAM18_BYTES, URAM_BYTES, port_lanes, power_above
from headrace.kernels.sparse.device.csr import spmv_csr
from headrace.kernels.sparse.inputs import checked_csr

_LEAST_CAPACITY = 1 << 14  # so that one build serves all small matrices


def spmv_design(matrix: Any, x: ArrayLike, **settings: Any) -> tuple[hr.Kernel, tuple[NDArray[Any], ...]]:
    """The kernel of `design="csr"`, and its arguments, of which the last is the output."""
    csr, vector = checked_csr("the matrix", matrix), np.asarray(x)
    rows, columns = csr.shape
    if vector.shape != (columns,):
        raise ValueError(f"x must have shape ({columns},) to suit the matrix, not {vector.shape}")
    element = _element_type(csr.dtype, vector.dtype)
    index = hr.i32 if max(columns, csr.nnz) < 1 << 31 else hr.i64
    for name in settings.keys() & {"element", "index"}:
        raise TypeError(f"`{name}` follows from the matrix and x: convert them, and do not set it")
    given = spmv_csr.configure(**settings)  # checks them
    for name, least in (("lanes", 1), ("capacity", 0), ("levels", 1)):
        if not isinstance(value := given.constants[name], int | np.integer) or value < least:
            raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    sizes = _sizes(columns, element.dtype.itemsize, given.device, settings.get("lanes"))
    kernel = configured(spmv_csr, **sizes | settings, element=element, index=index)
    structure = [array.astype(index.dtype, copy=False) for array in (csr.indptr, csr.indices)]
    numbers = [array.astype(element.dtype, copy=False) for array in (csr.data, vector)]
    return kernel, (*structure, *numbers, np.zeros(rows, element.dtype))


def _element_type(of_matrix: np.dtype[Any], of_vector: np.dtype[Any]) -> Any:
    dtype = np.result_type(of_matrix, of_vector)
    element = getattr(hr, f"{dtype.kind}{8 * dtype.itemsize}", None)
    if element is None:
        raise TypeError(f"the product of {of_matrix} and {of_vector} is {dtype}, which is not supported")
    return element


def _sizes(columns: int, itemsize: int, device: hr.Device, lanes: int | None) -> dict[str, Any]:
    """As many lanes as a port can feed, while their copies of x take at most half of one kind of RAM."""
    rams = {"bram": device.bram18 * BRAM18_BYTES, "uram": device.uram * URAM_BYTES}
    widest = port_lanes(device, max(itemsize, 4))
    capacity = power_above(columns, _LEAST_CAPACITY)
    for count in [lanes] if lanes else [widest >> halvings for halvings in range(widest.bit_length())]:
        for storage, size in rams.items():
            if capacity * max(itemsize, 8) * ((count + 1) // 2) <= size // 2:  # a URAM word has 8 bytes
                return {"lanes": count, "capacity": capacity, "storage": storage}
    return {"lanes": 1, "capacity": 0}
