"""The host's side of the many-channel design: deals x to the feeds, and gathers y from the channels."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.kernels.hosting import Array, configured, element_of, launch
from headrace.kernels.sizing import pieces
from headrace.kernels.sparse.device.channels import FEED, WORD, spmv_channels
from headrace.kernels.sparse.geometry import Geometry
from headrace.kernels.sparse.packing import Packed


def multiply(matrix: Packed, x: Array, estimate: bool, options: dict[str, Any]) -> hr.Run:
    kernel, arguments = design(matrix, x, options)
    run = launch(kernel, *arguments, estimate=estimate)
    return run if estimate else run.with_value(gathered(matrix, *arguments[-2:]))


def kernel_for(geometry: Geometry, options: dict[str, Any]) -> hr.Kernel:
    sizes = {name: getattr(geometry, name) for name in ("window", "depth", "spacing", "storage")}
    return configured(spmv_channels, element=element_of(geometry.dtype), **sizes, **options)


def design(matrix: Packed, x: Array, options: dict[str, Any]) -> tuple[hr.Kernel, tuple[Any, ...]]:
    """The kernel and its arguments, of which the last two are for `gathered`."""
    geometry, dtype = matrix.geometry, matrix.dtype
    blocks = np.zeros((pieces(x.shape[0], geometry.block), geometry.block), dtype)
    if isinstance(x, np.ndarray):
        blocks.reshape(-1)[: len(x)] = x
    feeds = np.ascontiguousarray(blocks.view(np.uint64).reshape(-1, geometry.feeds, FEED).swapaxes(0, 1))
    y = np.zeros(
        (geometry.channels, pieces(matrix.shape[0], geometry.lanes), 4 * WORD // dtype.itemsize), dtype
    )
    inputs = matrix.plan, list(matrix.words), list(feeds), int(matrix.plan[:, 1].sum()), matrix.positions
    return kernel_for(geometry, options), (*inputs, list(y), np.zeros(len(matrix.positions), dtype))


def gathered(matrix: Packed, shares: list[NDArray[Any]], totals: NDArray[Any]) -> NDArray[Any]:
    """y in the order of its rows. The device has done all of the arithmetic."""
    y = np.stack([share[:, : matrix.geometry.width] for share in shares], axis=1).ravel()[: matrix.shape[0]]
    y[matrix.long_rows] = totals[matrix.last_pieces]
    return y
