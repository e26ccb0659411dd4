"""Checks matrices in full, band and packed storage, and deals their lines out to the compute units."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.kernels.blas.device.storage import BAND, CHUNK, FULL, PACKED, Layout
from headrace.kernels.blas.vectors import MAX_INDEX
from headrace.kernels.hosting import Array, flag, one_of, real_array, whole

MAX_ELEMENTS = 1 << 30
"""Of one unit's share, so that its addresses fit 32 bits."""


class Matrix(NamedTuple):
    """The fields of a `Layout`, and the elements: a line in each row of `array`, unless it is packed."""

    array: Array
    storage: int
    lines: int
    length: int
    above: int
    below: int
    is_transposed: bool = False  # whether the lines are the rows of the caller's matrix

    @property
    def pitch(self) -> int:
        return self.array.shape[-1] if self.storage != PACKED else 0

    @property
    def elements(self) -> int:
        """About how many are read."""
        is_triangle = 0 in (self.above, self.below) and self.storage != BAND
        return self.lines * min(self.length, self.above + self.below + 1) // (1 + is_triangle)

    @property
    def is_general(self) -> bool:
        return self.storage == FULL and (self.above, self.below) == (self.lines, self.length)

    def block(self, lines: range, places: range) -> Matrix:
        """A part of a general matrix."""
        shape = len(lines), len(places)
        array: Array = hr.like(shape, self.array.dtype)
        if isinstance(self.array, np.ndarray):
            array = self.array[lines.start : lines.stop, places.start : places.stop]
        return Matrix(array, FULL, *shape, *shape, self.is_transposed)

    def layout(self, has_unit_diagonal: bool) -> Layout:
        sizes = self.storage, self.lines, self.length, self.above, self.below, self.pitch
        return Layout._make((*map(np.int32, sizes), has_unit_diagonal))

    def dealt(self, units: int, lanes: int, dtype: np.dtype[Any]) -> list[Array]:
        """Each unit's lines, as they are stored, padded to whole chunks."""
        return [self._share(unit, units, lanes, dtype) for unit in range(units)]

    def _share(self, unit: int, units: int, lanes: int, dtype: np.dtype[Any]) -> Array:
        count = len(range(unit, self.lines, units))
        size = int(self._packed(unit, units)[1].sum()) if self.storage == PACKED else count * self.pitch
        if size > MAX_ELEMENTS:
            raise ValueError(f"a unit would hold {size} elements, and the limit is {MAX_ELEMENTS}")
        shape = -(-size // (CHUNK * lanes)), CHUNK, lanes
        if not isinstance(self.array, np.ndarray):
            return hr.like(shape, dtype)
        share = np.zeros(shape, dtype)
        used = share.reshape(-1)[:size]
        if self.storage != PACKED:
            used.reshape(count, self.pitch)[:] = self.array[unit : self.lines : units]
        elif count:
            stretches = zip(*self._packed(unit, units), strict=True)
            np.concatenate([self.array[start : start + length] for start, length in stretches], out=used)
        return share

    def _packed(self, unit: int, units: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """The starts and the lengths of a unit's lines."""
        j = np.arange(self.lines)
        lengths = j + 1 if self.below == 0 else self.lines - j
        return (lengths.cumsum() - lengths)[unit::units], lengths[unit::units]


def transposes(name: str, value: Any) -> bool:
    """2 asks for the conjugate transpose, which for real numbers is the transpose."""
    return bool(one_of(name, value, (0, 1, 2)))


def transposed(array: Array) -> Array:
    return array.T if isinstance(array, np.ndarray) else hr.like(array.shape[::-1], array.dtype)


def general(a: Any) -> Matrix:
    """The lines are whichever of rows and columns lie together in memory."""
    array = real_array("a", a, 2)
    by_rows = not isinstance(array, np.ndarray) or abs(array.strides[1]) < abs(array.strides[0])
    array = array if by_rows else transposed(array)
    lines, length = array.shape
    return Matrix(array, FULL, lines, length, lines, length, by_rows)


def triangle(a: Any, lower: Any) -> Matrix:
    matrix = general(a)
    if matrix.lines != matrix.length:
        raise ValueError(f"a must be square, and has shape {real_array('a', a).shape}")
    is_lower = flag("lower", lower) != matrix.is_transposed
    return matrix._replace(above=0) if is_lower else matrix._replace(below=0)


def band(a: Any, m: Any, n: Any, kl: int, ku: int) -> Matrix:
    array = real_array("a", a, 2)
    m, n = whole("m", m, 0, MAX_INDEX), whole("n", n, 0, MAX_INDEX)
    if array.shape[0] <= kl + ku or array.shape[1] != n:
        wanted = f"a row for each of its {kl + ku + 1} diagonals, and {n} columns"
        raise ValueError(f"a must have {wanted}, and has shape {array.shape}")
    return Matrix(transposed(array), BAND, n, m, ku, kl)


def half_band(a: Any, k: Any, lower: Any) -> Matrix:
    k, n = whole("k", k), real_array("a", a, 2).shape[1]
    return band(a, n, n, k, 0) if flag("lower", lower) else band(a, n, n, 0, k)


def packed(n: Any, ap: Any, lower: Any) -> Matrix:
    n, array = whole("n", n), real_array("ap", ap, 1)
    if array.shape[0] < n * (n + 1) // 2:
        raise ValueError(
            f"ap is too short: n={n} needs {n * (n + 1) // 2} elements, and it has {array.shape[0]}"
        )
    return Matrix(array, PACKED, n, n, 0, n) if flag("lower", lower) else Matrix(array, PACKED, n, n, n, 0)
