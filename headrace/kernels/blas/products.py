"""The host's side of y = alpha A x + beta y, which every product of level 2 comes to."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.kernels.blas import designs
from headrace.kernels.blas.device.diagonals import TILE_WORDS, band_product
from headrace.kernels.blas.device.products import product
from headrace.kernels.blas.device.storage import BAND
from headrace.kernels.blas.matrices import Matrix
from headrace.kernels.blas.vectors import MAX_INDEX, Vector
from headrace.kernels.hosting import (
    Array,
    Joined,
    check_contents,
    configured,
    device_of,
    element_of,
    float_type,
    launch,
    real,
    whole,
)
from headrace.kernels.sizing import pieces

_LEAST_BAND = 1024
_TILE_TO_MARGINS = 8
"""Tiles overlap by as much as the band reaches, and are at least so many times wider."""


class _Job(NamedTuple):
    alpha: Any
    matrix: Matrix
    xs: Vector
    beta: Any
    ys: Vector  # a copy, for the result
    dots: bool  # whether the lines are taken as rows
    sums: bool  # as columns, or both
    has_unit_diagonal: bool
    estimate: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.ys.array.dtype

    @property
    def sizes(self) -> tuple[int, int]:
        """Those of x and y."""
        lines, length = self.matrix.lines, self.matrix.length
        return (length, lines) if self.dots else (lines, length)

    @property
    def cost(self) -> designs.Cost:
        return designs.SYMMETRIC if self.dots and self.sums else designs.ONE_SIDED

    @property
    def margins(self) -> tuple[int, int]:
        """How far before and after an element of y lie the inputs that it needs."""
        above, below = self.matrix.above, self.matrix.below
        return max(above * self.dots, below * self.sums), max(below * self.dots, above * self.sums)


def multiply(
    alpha: Any, matrix: Matrix, xs: Vector, beta: Any, y: tuple[Any, int, int], settings: dict[str, Any],
    trans: bool = False, is_symmetric: bool = False, diag: bool = False,
) -> hr.Run:  # fmt: skip
    """`y` comes with its offset and its increment."""
    dots = trans != matrix.is_transposed
    ys = _output(*y, matrix.lines if dots else matrix.length)
    dtype, estimate = float_type(matrix.array, xs.array, ys.array), settings.pop("estimate", False)
    check_contents("a", matrix.array, estimate)
    operands = real("alpha", alpha, dtype), matrix, xs.typed(dtype), real("beta", beta, dtype)
    job = _Job(
        *operands, ys.typed(dtype, copy=True), dots or is_symmetric, not dots or is_symmetric, diag, estimate
    )
    for vector, size in zip((xs, ys), job.sizes, strict=True):
        vector.require(size)
    device = device_of(settings)
    lanes = designs.pick_lanes(settings.get("lanes"), device, dtype)
    if _suits_diagonals(job, lanes):
        run = _by_diagonals(job, lanes, settings)
    elif matrix.is_general:
        run = _by_blocks(job, designs.longest_vector(device, lanes, dtype, job.cost), settings)
    else:
        run = _by_lines(job, settings)
    return run if estimate else run.with_value(job.ys.value)


def _output(y: Any, offy: int, incy: int, n: int) -> Vector:
    """Without a y, SciPy makes one of zeros that is just long enough."""
    if y is None:
        offset, inc = whole("offy", offy, 0, MAX_INDEX), whole("incy", incy, -MAX_INDEX, MAX_INDEX)
        y = np.zeros(offset + ((n - 1) * abs(inc) + 1 if n else 0), np.float32)
    return Vector.checked("y", y, offy, incy)


def _by_lines(job: _Job, settings: dict[str, Any]) -> hr.Run:
    matrix, (nx, ny) = job.matrix, job.sizes
    kernel = configured(product, dots=job.dots, sums=job.sums)
    design, lanes, units = designs.plan(kernel, matrix, job.dtype, job.cost, designs.MAX_UNITS, settings)
    if nx == 0:  # netlib leaves y as it is
        ny = 0
    if job.alpha == 0 or ny == 0:  # and reads neither the matrix nor x
        matrix, nx = matrix._replace(lines=0), 0
    a, layout = matrix.dealt(units, lanes, job.dtype), matrix.layout(job.has_unit_diagonal)
    x, y = (job.xs.part(nx), nx, job.xs.inc), (job.ys.part(ny), ny, job.ys.inc)
    return launch(design, layout, job.alpha, a, *x, job.beta, *y, estimate=job.estimate)


def _by_blocks(job: _Job, side: int, settings: dict[str, Any]) -> hr.Run:
    """A launch for each block whose vectors fit on chip."""
    nx, ny = job.sizes
    if max(nx, ny) <= side or 0 in (nx, ny):
        return _by_lines(
            job if nx and ny else job._replace(matrix=job.matrix.block(range(0), range(0))), settings
        )
    runs = []
    for rows in _stretches(ny, side):
        for columns in _stretches(nx, side):
            block = job.matrix.block(rows, columns) if job.dots else job.matrix.block(columns, rows)
            beta = job.dtype.type(1) if columns.start else job.beta
            xs, ys = job.xs.stretch(columns, nx), job.ys.stretch(rows, ny)
            runs.append(_by_lines(job._replace(matrix=block, xs=xs, beta=beta, ys=ys), settings))
    return Joined(runs)


def _stretches(n: int, most: int) -> list[range]:
    return [range(start, min(start + most, n)) for start in range(0, n, most)]


def _suits_diagonals(job: _Job, lanes: int) -> bool:
    is_plain = job.matrix.storage == BAND and job.xs.inc == job.ys.inc == 1 and job.alpha != 0
    shorter, least = min(job.sizes), _TILE_TO_MARGINS * sum(job.margins)
    return is_plain and shorter >= _LEAST_BAND and least <= min(shorter, TILE_WORDS * lanes)


def _by_diagonals(job: _Job, lanes: int, settings: dict[str, Any]) -> hr.Run:
    matrix, ny, (before, after) = job.matrix, job.sizes[1], job.margins
    rows = matrix.above + matrix.below + 2 + int(job.beta != 0)
    most = designs.most_tiled_units(device_of(settings), lanes, job.dtype, job.dots and job.sums)
    most = min(most, ny // max(_TILE_TO_MARGINS * (before + after), _LEAST_BAND))
    units = designs.pick_units(settings.pop("units", None), rows * ny // lanes, most)
    count = pieces(ny, units * (TILE_WORDS * lanes - before - after))
    step = pieces(ny, units * count)
    shape = count, rows, pieces(before + step + after, lanes), lanes
    fixed = {"element": element_of(job.dtype), "dots": job.dots, "sums": job.sums}
    design = configured(band_product, **fixed, **settings | {"lanes": lanes})
    scalars = job.alpha, job.beta, (matrix.above, matrix.below, job.has_unit_diagonal)
    if job.estimate:
        return launch(design, *scalars, [hr.like(shape, job.dtype)] * units, estimate=job.estimate)
    tiles, y = np.zeros((units * count, rows, shape[2] * lanes), job.dtype), _contents("y", job.ys.part(ny))
    for number, tile in enumerate(tiles):
        _fill(tile, job, number * step - before)
    run = launch(design, *scalars, list(tiles.reshape(units, *shape)))
    y[:] = tiles[:, 0, before : before + step].reshape(-1)[:ny]
    return run


def _contents(name: str, array: Array) -> NDArray[Any]:
    check_contents(name, array, estimate=False)
    return np.asarray(array)


def _fill(tile: NDArray[Any], job: _Job, start: int) -> None:
    """Whatever lies outside the matrix stays zero: band storage may hold anything there."""

    def put(row: int, source: NDArray[Any], low: int, high: int) -> None:
        low, high = max(low, start, 0), min(high, start + tile.shape[1], len(source))
        if low < high:
            tile[row, low - start : high - start] = source[low:high]

    matrix, (nx, ny) = job.matrix, job.sizes
    put(0, _contents("x", job.xs.part(nx)), 0, nx)
    for row, shift in enumerate(range(-matrix.above, matrix.below + 1)):
        put(1 + row, _contents("a", matrix.array)[:, row], -shift, matrix.length - shift)
    if job.beta != 0:
        put(-1, _contents("y", job.ys.part(ny)), 0, ny)
