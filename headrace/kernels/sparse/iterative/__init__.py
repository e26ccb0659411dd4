"""Conjugate gradients, and the Jacobi preconditioner."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import headrace as hr
from headrace.kernels.hosting import (
    OPTIONS,
    blank,
    check_names,
    configured,
    converted,
    element_of,
    flag,
    launch,
    one_of,
    real,
    whole,
)
from headrace.kernels.sparse.inputs import real_vector
from headrace.kernels.sparse.iterative.device.cg import BROKE_DOWN, OUT_OF_ITERATIONS, conjugate_gradients
from headrace.kernels.sparse.iterative.device.vectors import WIDTH, jacobi_apply
from headrace.kernels.sparse.iterative.system import (
    PARAMETERS,
    System,
    cg_system,
    checked_diagonal,
    square_matrix,
    system_of,
    vector_ram,
)
from headrace.kernels.sparse.sizing import in_words

__all__ = ["ConvergenceError", "Solution", "System", "cg", "cg_system", "jacobi"]

DRIFT = 10
"""The true residual may be so many times rtol, since the kernel's own drifts from it by rounding."""


class Solution(NamedTuple):
    x: NDArray[Any]
    iterations: int


class ConvergenceError(np.linalg.LinAlgError):
    """`cg` found no solution. `run.value` has the last iterate, whose relative residual is `residual`."""

    def __init__(self, message: str, run: hr.Run, residual: float) -> None:
        super().__init__(message)
        self.run, self.residual = run, residual


def cg(
    a: Any,
    b: Any,
    *,
    rtol: float = 1e-5,
    maxiter: int | None = None,
    preconditioner: str | None = "jacobi",
    estimate: bool = False,
    **settings: Any,
) -> hr.Run:
    """Solves `a @ x == b` for a symmetric positive definite `a`. The run's value is `(x, iterations)`.

    It starts from 0, and stops once the residual's norm is at most `rtol` times b's, or after `maxiter`
    iterations: by default, ten for each row. `a` is a matrix, or what `cg_system` made of one.
    """
    check_names("cg", settings, (*PARAMETERS, "on_chip", *OPTIONS))
    one_of("preconditioner", preconditioner, ("jacobi", None))
    if not 0 <= real("rtol", rtol, np.dtype(np.float64)) < np.inf:
        raise ValueError(f"rtol must be finite, and 0 or more, not {rtol}")
    b = real_vector("b", b)
    if not isinstance(b, np.ndarray):
        raise TypeError("b must be an array, even for an estimate: the iterations depend on its values")
    system = _system(a, b, settings)
    matrix, dtype, n = system.packed, system.packed.dtype, len(b)
    limit = 10 * n if maxiter is None else whole("maxiter", maxiter, 0, 1 << 62)
    diagonal = np.ones(n, dtype)
    if preconditioner:
        diagonal = checked_diagonal(system.matrix, np.less_equal, "so a is not positive definite")

    # A power of two changes no digit, and keeps b's squares from overflowing or vanishing.
    exponent = np.frexp(np.abs(b, dtype=np.float64).max(initial=0))[1]
    scaled = np.ldexp(b.astype(np.float64), -exponent)
    long_rows = np.column_stack((matrix.long_rows, matrix.last_pieces)).astype(np.int32)
    vectors = in_words(diagonal, WIDTH, dtype, 1), in_words(scaled, WIDTH, dtype, 0)
    x = np.zeros_like(vectors[1])
    inputs = matrix.plan, list(matrix.words), matrix.positions, long_rows, n, *vectors, min(rtol, 1), limit
    run = launch(
        _kernel(system, bool(preconditioner), settings), *inputs, x, estimate=flag("estimate", estimate)
    )
    if estimate:
        return run
    status, iterations = run.value
    with np.errstate(all="ignore"):
        solution = np.ldexp(x.reshape(-1)[:n], exponent)
        rest = scaled - system.matrix @ np.ldexp(solution.astype(np.float64), -exponent)
        residual = float(np.linalg.norm(rest) / (np.linalg.norm(scaled) or 1))
    return _judged(run.with_value(Solution(solution, int(iterations))), status, residual, rtol)


def _system(a: Any, b: NDArray[Any], settings: dict[str, Any]) -> System:
    for row in np.flatnonzero(~np.isfinite(b))[:1]:
        raise ValueError(f"b has {b[row]} in row {row}")
    matrix = a.matrix if isinstance(a, System) else square_matrix(a, b)
    real_vector("b", b, matrix.shape[0])
    if not isinstance(a, System):
        return system_of(matrix, settings)
    for name in settings.keys() & PARAMETERS:
        raise TypeError(f"a is packed already: give {name} to cg_system")
    return a


def _kernel(system: System, preconditioned: bool, settings: dict[str, Any]) -> hr.Kernel:
    geometry, ram = system.packed.geometry, vector_ram(system, settings)
    on_chip = flag("on_chip", settings.get("on_chip", ram is not None))
    if on_chip and ram is None:
        raise ValueError(f"vectors of {system.matrix.shape[0]:,} rows do not fit on chip. Use on_chip=False.")
    capacity, storage = ram if on_chip and ram else (0, None)
    return configured(
        conjugate_gradients,
        element=element_of(geometry.dtype),
        preconditioned=preconditioned,
        capacity=capacity,
        vector_storage=storage,
        **{name: getattr(geometry, name) for name in PARAMETERS if name != "channels"},
        **{name: settings[name] for name in OPTIONS if name in settings},
    )


def _judged(run: hr.Run, status: int, residual: float, rtol: float) -> hr.Run:
    x, iterations = run.value
    if status == BROKE_DOWN:
        fault = (
            f"broke down in iteration {iterations + 1}: a is not positive definite, or {x.dtype} overflowed"
        )
    elif status == OUT_OF_ITERATIONS:
        fault = f"did not converge in {iterations} iterations. Raise maxiter, or check that a is symmetric"
    elif not residual <= DRIFT * max(rtol, np.finfo(x.dtype).eps):
        fault = f"did not converge: rounding in {x.dtype} keeps this system from reaching rtol"
    else:
        return run
    raise ConvergenceError(
        f"cg {fault}. The relative residual is {residual:.3g}, for rtol={rtol:g}.", run, residual
    )


def jacobi(a: Any, r: Any, *, lanes: int = WIDTH, estimate: bool = False, **options: Any) -> hr.Run:
    """`r` divided by the diagonal of `a`, as the run's value."""
    check_names("jacobi", options, ("lanes", *OPTIONS))
    r, estimate = real_vector("r", r), flag("estimate", estimate)
    csr = square_matrix(a, r)
    real_vector("r", r, csr.shape[0])
    diagonal = checked_diagonal(csr, np.equal, "which the preconditioner divides by")
    kernel = configured(
        jacobi_apply, element=element_of(csr.dtype), lanes=whole("lanes", lanes, 1, 64), **options
    )
    z = blank(r.shape, csr.dtype, estimate)
    run = launch(kernel, diagonal, converted(r, csr.dtype), z, estimate=estimate)
    return run if estimate else run.with_value(z)
