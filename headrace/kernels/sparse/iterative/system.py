"""Prepares a matrix for conjugate gradients, and sizes the kernel for it."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.kernels.hosting import OPTIONS, Array, check_names, device_of
from headrace.kernels.sizing import BRAM18_BYTES, URAM_BYTES, pieces
from headrace.kernels.sparse.device.channels import FEED
from headrace.kernels.sparse.geometry import Geometry, geometry_for
from headrace.kernels.sparse.inputs import real_matrix
from headrace.kernels.sparse.iterative.device.vectors import WIDTH
from headrace.kernels.sparse.packing import Packed, packed
from headrace.kernels.sparse.sizing import Ram, ram_for

PARAMETERS = ("channels", "window", "depth", "spacing", "storage")

_TIERS = ((1 << 12, 1), (1 << 16, 4))  # matrices of under so many nonzeros get so many channels
_MOST_CHANNELS = 20  # which leaves ports for vectors in memory
_WINDOW, _DEPTH = 1 << 15, 2048
_VECTORS = 5
_OTHER_BRAM18 = 180  # of the ports and the streams, rounded up from the scheduler's reports


@dataclass(frozen=True, eq=False)
class System:
    """A matrix, ready for any number of solves."""

    matrix: Any
    packed: Packed

    @property
    def seconds(self) -> float:
        """What packing took on the host."""
        return self.packed.seconds


def cg_system(a: Any, **settings: Any) -> System:
    """Packs a matrix once. `cg` takes the result in the matrix's place."""
    check_names("cg_system", settings, PARAMETERS + OPTIONS)
    return system_of(square_matrix(a).copy(), settings)


def square_matrix(a: Any, *vectors: Array) -> Any:
    csr = real_matrix("a", a, *vectors)
    if csr.shape[0] != csr.shape[1]:
        raise ValueError(f"a must be square, not of shape {csr.shape}")
    return csr


def system_of(csr: Any, settings: dict[str, Any]) -> System:
    for k in np.flatnonzero(~np.isfinite(csr.data))[:1]:
        raise ValueError(f"a has {csr.data[k]} in row {np.searchsorted(csr.indptr, k, side='right') - 1}")
    return System(csr, packed(csr, _geometry(csr, settings)))


def _geometry(csr: Any, settings: dict[str, Any]) -> Geometry:
    """A unit takes a word of the vector in a cycle."""
    settings = {**settings, "feeds": WIDTH * csr.dtype.itemsize // (8 * FEED)}
    wanted = next((count for nnz, count in _TIERS if csr.nnz < nnz), _MOST_CHANNELS)
    sizes = {"window": _WINDOW} if device_of(settings).dies > 1 else {}
    largest = geometry_for(csr.dtype, sizes | settings)
    depth = _DEPTH if device_of(settings).bram18 >= 2 * _OTHER_BRAM18 else _DEPTH // 2
    sizes |= {"channels": min(wanted, largest.channels), "depth": min(depth, largest.depth)}
    return geometry_for(csr.dtype, sizes | settings)


def vector_ram(system: System, settings: dict[str, Any]) -> Ram | None:
    """Room for the vectors beside the units, if there is any."""
    geometry, device = system.packed.geometry, device_of(settings)
    windows = geometry.channels * pieces(geometry.width, 2) * geometry.window * geometry.dtype.itemsize
    sums = geometry.lanes * geometry.depth * geometry.dtype.itemsize
    uram, bram = (windows, sums) if geometry.storage == "uram" else (0, windows + sums)
    left = dataclasses.replace(  # of which `ram_for` takes only a share, so the units count for more
        device,
        uram=device.uram - uram * 5 // 4 // URAM_BYTES,
        bram18=max(device.bram18 - _OTHER_BRAM18 - 2 * bram // BRAM18_BYTES, 0),
    )
    return ram_for(system.matrix.shape[0], _VECTORS, WIDTH, geometry.dtype, left)


def checked_diagonal(csr: Any, is_bad: Any, consequence: str) -> NDArray[Any]:
    diagonal: NDArray[Any] = csr.diagonal()
    for row in np.flatnonzero(is_bad(diagonal, 0))[:1]:
        raise np.linalg.LinAlgError(f"row {row} of a has {diagonal[row]:g} on the diagonal, {consequence}")
    return diagonal
