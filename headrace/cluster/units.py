"""The arithmetic of a node's two units: SciPy on a processor, and the library's GEMM on an FPGA."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.cluster.nodes import Fpga
from headrace.kernels import blas
from headrace.kernels.blas.cores import choose_core

Matrix: TypeAlias = NDArray[Any]

_BAND_ROWS = 256
_MOST_TILES, _DEEPEST = 6, 1024  # of an estimate: the rate is nearly level by then, and more takes seconds
_LARGEST_SAFE_INVERSE = 8


class ProcessorUnit:
    def add_product(self, alpha: float, a: Matrix, b: Matrix, c: Matrix) -> None:
        """c += alpha a b. In bands, since SciPy copies its operands and keeps the link's thread waiting."""
        from scipy.linalg import get_blas_funcs

        (gemm,) = get_blas_funcs(("gemm",), (c,))
        turned_b = np.asfortranarray(b.T)
        for top in range(0, len(c), _BAND_ROWS):
            band = slice(top, top + _BAND_ROWS)
            c[band] = gemm(alpha, turned_b, a[band].T, 1, c[band].T).T

    def solve(self, lower: Matrix, inverse: Matrix, x: Matrix) -> None:
        """Divides x by the unit triangle `lower`, in place."""
        from scipy.linalg import solve_triangular

        x[:] = solve_triangular(lower, x, lower=True, unit_diagonal=True, check_finite=False)


class FpgaUnit:
    """Keeps one design for a whole run: the one that the library picks for `work` multiply-adds."""

    def __init__(self, fpga: Fpga, dtype: np.dtype[Any], work: int) -> None:
        core = choose_core(dtype, work, fpga.settings)["core"]
        is_tiled = core.block > 1 or fpga.settings.get("design") == "tiled" or "block" in fpga.settings
        own = "block" if is_tiled else "elements"
        sizes = own, "lanes", "tile_rows", "tile_columns", "solver_lanes", "word"
        self._settings = fpga.settings | {name: getattr(core, name) for name in sizes}
        self._dtype, self._gflops = dtype, fpga.gflops

    def rate(self, rows: int, depth: int, columns: int) -> float:
        """FLOP/s on updates of this shape."""
        if self._gflops is not None:
            return self._gflops * 1e9
        most = (
            _MOST_TILES * self._settings["tile_rows"],
            _DEEPEST,
            _MOST_TILES * self._settings["tile_columns"],
        )
        m, k, n = np.clip((rows, depth, columns), 1, most).tolist()
        a, b, c = (hr.like(shape, self._dtype) for shape in ((m, k), (k, n), (m, n)))
        seconds = blas.gemm(1, a, b, 1, c, estimate=True, **self._settings).seconds
        assert seconds
        return float(2 * m * k * n / seconds)

    def add_product(self, alpha: float, a: Matrix, b: Matrix, c: Matrix) -> None:
        if c.size:
            c[:] = blas.gemm(alpha, a, b, 1, c, **self._settings).value

    def solve(self, lower: Matrix, inverse: Matrix, x: Matrix) -> None:
        """By products alone. A large inverse would magnify rounding errors, so then it goes by halves."""
        if (np.abs(inverse) > _LARGEST_SAFE_INVERSE).any():
            first, second = slice(len(x) // 2), slice(len(x) // 2, None)
            self.solve(lower[first, first], inverse[first, first], x[first])
            self.add_product(-1, lower[second, first], x[first], x[second])
            self.solve(lower[second, second], inverse[second, second], x[second])
        else:
            x[:] = blas.gemm(1, inverse, x, **self._settings).value


Unit: TypeAlias = ProcessorUnit | FpgaUnit
