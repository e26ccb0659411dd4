"""The `spmv` command: one product through SciPy, the simulator and the emitted C++."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from headrace.api.display import Displayed, Part
from headrace.api.kernel import Kernel
from headrace.api.run import Run
from headrace.backend_hls import csim
from headrace.kernels import read_matrix, spmv_design
from headrace.testing.differences import first_difference


@dataclass(frozen=True)
class Job(Displayed):
    name: str
    matrix: Any
    run: Run
    wrong_rows: int
    source: Path
    same_bits: bool | None  # None if the C++ was not built
    not_built: str

    @property
    def passed(self) -> bool:
        return not self.wrong_rows and self.same_bits is not False

    @property
    def ii(self) -> int:
        return max(loop.ii or 0 for loop in self.run.report.loops)

    def as_dict(self) -> dict[str, Any]:
        return {
            "matrix": self.name,
            "shape": self.matrix.shape,
            "nonzeros": self.matrix.nnz,
            "dtype": str(self.matrix.dtype),
            "matches_scipy": not self.wrong_rows,
            "cpp_same_bits": self.same_bits,
            "source": str(self.source),
            "ii": self.ii,
            **self.run.as_dict(),
        }

    def _parts(self) -> list[Part]:
        (rows, columns), nonzeros, cycles = self.matrix.shape, self.matrix.nnz, self.run.cycles or 1
        scipy = f"WRONG in {self.wrong_rows:,} rows" if self.wrong_rows else "matches, to within rounding"
        cpp = {
            True: "built, and gives the same bits",
            False: "built, and gives OTHER BITS",
            None: f"not built: {self.not_built}",
        }[self.same_bits]
        return [
            f"{self.name}: {rows:,} x {columns:,}, {nonzeros:,} nonzeros, {self.matrix.dtype}",
            str(self.run),
            f"Cycles: {cycles:,} (modelled), {nonzeros / cycles:.2f} nonzeros a cycle, II={self.ii}\n"
            f"SciPy:  {scipy}\nC++:    {self.source}, {cpp}",
        ]


def run_job(path: Path | None, single: bool, build: bool, directory: Path, settings: dict[str, Any]) -> Job:
    matrix = read_matrix(path) if path else _generated()
    real, complex_ = (np.float32, np.complex64) if single else (np.float64, np.complex128)
    matrix = matrix.astype(complex_ if matrix.dtype.kind == "c" else real, copy=False)
    x = _vector(matrix.shape[1], matrix.dtype)
    kernel, arguments = spmv_design(matrix, x, **settings)
    source = kernel.emit(directory, *arguments)
    run = kernel.simulate(*arguments)
    wrong_rows = count_wrong_rows(matrix, x, arguments[-1])
    not_built = csim.missing_tools() if build else "--no-csim"
    same_bits = None if not_built else _same_bits(kernel, arguments)
    return Job(str(path or "A generated matrix"), matrix, run, wrong_rows, source, same_bits, not_built)


def count_wrong_rows(matrix: Any, x: NDArray[Any], y: NDArray[Any]) -> int:
    """Rows that are further from SciPy's than another order of adding can take them."""
    with np.errstate(all="ignore"):
        expected, limits, terms = matrix @ x, np.finfo(y.dtype), np.diff(matrix.indptr) + 2
        magnitude = abs(matrix).astype(np.float64) @ abs(x)
        bound = 2 * terms * (limits.eps * magnitude + limits.smallest_subnormal)
        close = np.isfinite(expected) & (abs(y - expected) <= bound)
    return int(np.count_nonzero(~(close | (y == expected) | (np.isnan(y) & np.isnan(expected)))))


def _same_bits(kernel: Kernel, arguments: tuple[NDArray[Any], ...]) -> bool:
    *inputs, simulated = arguments
    compiled = np.full_like(simulated, 77)
    kernel.csim(*inputs, compiled)
    return first_difference(compiled, simulated, "y") is None


def _generated(size: int = 10_000) -> Any:
    """Ragged rows, with a few empty ones."""
    random = np.random.default_rng(0)
    rows = np.repeat(np.arange(size), random.integers(0, 41, size))
    columns = random.integers(0, size, len(rows))
    return sparse.csr_array((random.standard_normal(len(rows)), (rows, columns)), shape=(size, size))


def _vector(size: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    random = np.random.default_rng(1)
    x = random.uniform(-1, 1, size)
    return (x + 1j * random.uniform(-1, 1, size) if dtype.kind == "c" else x).astype(dtype)
