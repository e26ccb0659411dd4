"""Level 2: a matrix and a vector. Each routine has SciPy's arguments, and gives a Run with SciPy's result.

`settings` are `lanes=`, `units=`, `estimate=True` and the options of `hr.kernel`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import headrace as hr
from headrace.kernels.blas import designs, matrices
from headrace.kernels.blas.device import rank1, solves
from headrace.kernels.blas.matrices import Matrix, transposes
from headrace.kernels.blas.products import multiply
from headrace.kernels.blas.vectors import Vector
from headrace.kernels.hosting import (
    blank,
    check_contents,
    configured,
    converted,
    flag,
    float_type,
    launch,
    real,
    real_array,
    whole,
)

_SOLVING_UNITS = 16
"""More would only wait for the chain of divisions."""


def _triangular_product(
    matrix: Matrix, xs: Vector, trans: Any, diag: Any, settings: dict[str, Any]
) -> hr.Run:
    y = xs.value if isinstance(xs.array, np.ndarray) else xs.array, xs.offset, xs.inc
    xs.require(matrix.lines)
    return multiply(1, matrix, xs, 0, y, settings, trans=transposes("trans", trans), diag=flag("diag", diag))


def _solve(matrix: Matrix, xs: Vector, trans: Any, diag: Any, settings: dict[str, Any]) -> hr.Run:
    dtype, estimate = float_type(matrix.array, xs.array), settings.pop("estimate", False)
    check_contents("a", matrix.array, estimate)
    xs = xs.typed(dtype, copy=True)
    x, layout = xs.part(matrix.lines), matrix.layout(flag("diag", diag))
    kernel = configured(solves.solve, trans=transposes("trans", trans) != matrix.is_transposed)
    design, lanes, units = designs.plan(kernel, matrix, dtype, designs.SOLVE, _SOLVING_UNITS, settings)
    run = launch(design, layout, matrix.dealt(units, lanes, dtype), x, xs.inc, estimate=estimate)
    return run if estimate else run.with_value(xs.value)


def gemv(
    alpha: float, a: Any, x: Any, beta: float = 0.0, y: Any = None, offx: int = 0, incx: int = 1,
    offy: int = 0, incy: int = 1, trans: int = 0, overwrite_y: int = 0, **settings: Any,
) -> hr.Run:  # fmt: skip
    """alpha A x + beta y, or with `trans` the same for A's transpose."""
    xs, is_turned = Vector.checked("x", x, offx, incx), transposes("trans", trans)
    return multiply(alpha, matrices.general(a), xs, beta, (y, offy, incy), settings, is_turned)


def gbmv(
    m: int, n: int, kl: int, ku: int, alpha: float, a: Any, x: Any, incx: int = 1, offx: int = 0,
    beta: float = 0.0, y: Any = None, incy: int = 1, offy: int = 0, trans: int = 0, overwrite_y: int = 0,
    **settings: Any,
) -> hr.Run:  # fmt: skip
    """As `gemv`, for an m x n band matrix whose element (i, j) is a[ku + i - j, j]."""
    matrix, xs = matrices.band(a, m, n, whole("kl", kl), whole("ku", ku)), Vector.checked("x", x, offx, incx)
    return multiply(alpha, matrix, xs, beta, (y, offy, incy), settings, transposes("trans", trans))


def symv(
    alpha: float, a: Any, x: Any, beta: float = 0.0, y: Any = None, offx: int = 0, incx: int = 1,
    offy: int = 0, incy: int = 1, lower: int = 0, overwrite_y: int = 0, **settings: Any,
) -> hr.Run:  # fmt: skip
    """alpha A x + beta y, from one triangle of a symmetric A."""
    xs = Vector.checked("x", x, offx, incx)
    return multiply(
        alpha, matrices.triangle(a, lower), xs, beta, (y, offy, incy), settings, is_symmetric=True
    )


def sbmv(
    k: int, alpha: float, a: Any, x: Any, incx: int = 1, offx: int = 0, beta: float = 0.0, y: Any = None,
    incy: int = 1, offy: int = 0, lower: int = 0, overwrite_y: int = 0, **settings: Any,
) -> hr.Run:  # fmt: skip
    """As `symv`, in band storage, with k diagonals beside the main one."""
    matrix, xs = matrices.half_band(a, k, lower), Vector.checked("x", x, offx, incx)
    return multiply(alpha, matrix, xs, beta, (y, offy, incy), settings, is_symmetric=True)


def spmv(
    n: int, alpha: float, ap: Any, x: Any, incx: int = 1, offx: int = 0, beta: float = 0.0, y: Any = None,
    incy: int = 1, offy: int = 0, lower: int = 0, overwrite_y: int = 0, **settings: Any,
) -> hr.Run:  # fmt: skip
    """As `symv`, with the triangle packed column by column."""
    matrix, xs = matrices.packed(n, ap, lower), Vector.checked("x", x, offx, incx)
    return multiply(alpha, matrix, xs, beta, (y, offy, incy), settings, is_symmetric=True)


def trmv(
    a: Any, x: Any, offx: int = 0, incx: int = 1, lower: int = 0, trans: int = 0, diag: int = 0,
    overwrite_x: int = 0, **settings: Any,
) -> hr.Run:  # fmt: skip
    """A x, for a triangular A. With `diag`, its diagonal is taken to be ones."""
    xs = Vector.checked("x", x, offx, incx)
    return _triangular_product(matrices.triangle(a, lower), xs, trans, diag, settings)


def tbmv(
    k: int, a: Any, x: Any, incx: int = 1, offx: int = 0, lower: int = 0, trans: int = 0, diag: int = 0,
    overwrite_x: int = 0, **settings: Any,
) -> hr.Run:  # fmt: skip
    """As `trmv`, in band storage."""
    xs = Vector.checked("x", x, offx, incx)
    return _triangular_product(matrices.half_band(a, k, lower), xs, trans, diag, settings)


def tpmv(
    n: int, ap: Any, x: Any, incx: int = 1, offx: int = 0, lower: int = 0, trans: int = 0, diag: int = 0,
    overwrite_x: int = 0, **settings: Any,
) -> hr.Run:  # fmt: skip
    """As `trmv`, in packed storage."""
    xs = Vector.checked("x", x, offx, incx)
    return _triangular_product(matrices.packed(n, ap, lower), xs, trans, diag, settings)


def trsv(
    a: Any, x: Any, incx: int = 1, offx: int = 0, lower: int = 0, trans: int = 0, diag: int = 0,
    overwrite_x: int = 0, **settings: Any,
) -> hr.Run:  # fmt: skip
    """The z for which A z = x, for a triangular A. A zero on the diagonal gives infinities, as in netlib."""
    return _solve(matrices.triangle(a, lower), Vector.checked("x", x, offx, incx), trans, diag, settings)


def tbsv(
    k: int, a: Any, x: Any, incx: int = 1, offx: int = 0, lower: int = 0, trans: int = 0, diag: int = 0,
    overwrite_x: int = 0, **settings: Any,
) -> hr.Run:  # fmt: skip
    """As `trsv`, in band storage."""
    return _solve(matrices.half_band(a, k, lower), Vector.checked("x", x, offx, incx), trans, diag, settings)


def tpsv(
    n: int, ap: Any, x: Any, incx: int = 1, offx: int = 0, lower: int = 0, trans: int = 0, diag: int = 0,
    overwrite_x: int = 0, **settings: Any,
) -> hr.Run:  # fmt: skip
    """As `trsv`, in packed storage."""
    return _solve(matrices.packed(n, ap, lower), Vector.checked("x", x, offx, incx), trans, diag, settings)


def ger(
    alpha: float, x: Any, y: Any, incx: int = 1, incy: int = 1, a: Any = None,
    overwrite_x: int = 1, overwrite_y: int = 1, overwrite_a: int = 0, **settings: Any,
) -> hr.Run:  # fmt: skip
    """A + alpha x y^T. SciPy takes increments of 1 and -1 only; with others, `a` gives the sizes."""
    xs, ys = Vector.checked("x", x, 0, incx), Vector.checked("y", y, 0, incy)
    given = None if a is None else real_array("a", a, 2)
    dtype, estimate = float_type(xs.array, ys.array, given), settings.pop("estimate", False)
    m, n = (-(-vector.room // abs(vector.inc)) for vector in (xs, ys))
    if given is not None and given.shape != (m, n):
        raise ValueError(f"a must have shape {(m, n)} to suit x and y, not {given.shape}")
    result = blank((m, n), dtype, estimate) if given is None else converted(given, dtype, copy=True)
    matrix = matrices.general(hr.like((m, n), dtype))
    design, _, units = designs.plan(rank1.ger, matrix, dtype, designs.RANK_ONE, designs.MAX_UNITS, settings)
    vectors = xs.typed(dtype).part(m), xs.inc, ys.typed(dtype).part(n), ys.inc
    run = launch(
        configured(design, units=units), real("alpha", alpha, dtype), *vectors, result, estimate=estimate
    )
    return run if estimate else run.with_value(result)
