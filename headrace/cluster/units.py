"""The arithmetic of a node's two units: SciPy on a processor, and the library's kernels on an FPGA."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.cluster.nodes import Fpga
from headrace.kernels import blas, lapack
from headrace.kernels.blas.cores import choose_core

Matrix: TypeAlias = NDArray[Any]

_BAND_ROWS = 256
_MOST_TILES, _DEEPEST = 6, 1024  # of an estimate: the rate is nearly level by then, and more takes seconds
_LARGEST_PANEL, _NARROWEST_PANEL = 1 << 20, 64  # likewise, in numbers and columns. Wider ones are faster
_LARGEST_SAFE_INVERSE = 8


def lu_flops(rows: int, columns: int) -> float:
    steps = min(rows, columns)
    return 2 * (rows * columns * steps - (rows + columns) * steps**2 / 2 + steps**3 / 3)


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

    def factor(self, columns: Matrix) -> tuple[Matrix, Matrix]:
        from scipy.linalg import get_lapack_funcs

        getrf: Any = get_lapack_funcs("getrf", (columns,))
        factors, pivots, _ = getrf(columns)
        return factors, pivots

    def invert(self, lower: Matrix) -> Matrix:
        inverse = np.eye(len(lower), dtype=lower.dtype)
        self.solve(lower, inverse, inverse)
        return inverse


class FpgaUnit:
    """Keeps one core for a whole run: that for `work` multiply-adds, beside a panel if it `factors`."""

    def __init__(self, fpga: Fpga, dtype: np.dtype[Any], work: int, factors: bool) -> None:
        core = choose_core(dtype, work, fpga.settings, leaves_panel=factors)["core"]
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

    def best_rate(self) -> float:
        return self.rate(sys.maxsize, sys.maxsize, sys.maxsize)

    def panel_rate(self, rows: int, columns: int) -> float:
        """FLOP/s of `factor`, which are far fewer than a product's. Too tall a panel is refused."""
        rows = max(rows, 1)
        shape = rows, min(max(columns, 1), max(_LARGEST_PANEL // rows, _NARROWEST_PANEL))
        seconds = lapack.getrf(hr.like(shape, self._dtype), estimate=True, **self._settings).seconds
        assert seconds
        return lu_flops(*shape) / seconds

    def factor(self, columns: Matrix) -> tuple[Matrix, Matrix]:
        factors, pivots, _ = lapack.getrf(columns, **self._settings).value
        return factors, pivots

    def invert(self, lower: Matrix) -> Matrix:
        identity = np.eye(len(lower), dtype=lower.dtype)
        inverse: Matrix = blas.trsm(1, lower, identity, lower=1, diag=1, **self._settings).value
        return inverse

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
