"""Level 3. Every routine is a job for the one GEMM core.

A routine whose matrix stands on the right solves the transposed problem, so its result is Fortran-ordered.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import headrace as hr
from headrace.kernels.blas.cores import choose_core
from headrace.kernels.blas.device.gemm.kernels import matrix_product, triangular_solve
from headrace.kernels.blas.device.gemm.tiles import Form, Job
from headrace.kernels.blas.matrices import transposed, transposes
from headrace.kernels.hosting import (
    Array,
    blank,
    configured,
    converted,
    flag,
    float_type,
    launch,
    real,
    real_array,
    reshaped,
)


def gemm(
    alpha: float,
    a: Any,
    b: Any,
    beta: float = 0.0,
    c: Any = None,
    trans_a: int = 0,
    trans_b: int = 0,
    overwrite_c: int = 0,
    *,
    estimate: bool = False,
    **settings: Any,
) -> hr.Run:
    """alpha op(a) op(b) + beta c."""
    a, b = _matrix("a", a), _matrix("b", b)
    a_form, b_form = Form(transposes("trans_a", trans_a)), Form(transposes("trans_b", trans_b))
    (rows, depth), (b_rows, columns) = _shape(a, a_form.transposed), _shape(b, b_form.transposed)
    if depth != b_rows:
        raise ValueError(f"op(a) has {depth} columns, so op(b) must have as many rows, not {b_rows}")
    job = Job(rows, columns, depth, a_form, b_form)
    return _shaped_as(c, _multiply(job, alpha, a, b, beta, _addend(c, (rows, columns)), estimate, settings))


def symm(
    alpha: float,
    a: Any,
    b: Any,
    beta: float = 0.0,
    c: Any = None,
    side: int = 0,
    lower: int = 0,
    overwrite_c: int = 0,
    *,
    estimate: bool = False,
    **settings: Any,
) -> hr.Run:
    """alpha a b + beta c, or alpha b a + beta c with side=1. One triangle of the symmetric `a` is used."""
    a, b, is_right = _square_and_other(a, b, side)
    rows, columns = _shape(b, is_right)
    job = Job(rows, columns, rows, Form(symmetric=True, lower=flag("lower", lower)), Form(is_right))
    run = _multiply(job, alpha, a, b, beta, _turned(_addend(c, b.shape), is_right), estimate, settings)
    return _shaped_as(c, run.with_value(_turned(run.value, is_right)))


def trmm(
    alpha: float,
    a: Any,
    b: Any,
    side: int = 0,
    lower: int = 0,
    trans_a: int = 0,
    diag: int = 0,
    overwrite_b: int = 0,
    *,
    estimate: bool = False,
    **settings: Any,
) -> hr.Run:
    """alpha op(a) b, or alpha b op(a) with side=1, for a triangular `a`, which may have spare rows."""
    a, given = _matrix("a", a), real_array("b", b, 1, 2)
    a, b, is_right = _square_and_other(_without_spare_rows(a), given, side)
    rows, columns = _shape(b, is_right)
    form = _triangle(is_right, lower, trans_a, diag)._replace(triangular=True)
    run = _multiply(Job(rows, columns, rows, form, Form(is_right)), alpha, a, b, 0, None, estimate, settings)
    return _shaped_as(given, run.with_value(_turned(run.value, is_right)))


def trsm(
    alpha: float,
    a: Any,
    b: Any,
    side: int = 0,
    lower: int = 0,
    trans_a: int = 0,
    diag: int = 0,
    overwrite_b: int = 0,
    *,
    estimate: bool = False,
    **settings: Any,
) -> hr.Run:
    """The x of op(a) x = alpha b, or of x op(a) = alpha b with side=1, for a triangular `a`."""
    given = real_array("b", b, 1, 2)
    a, b, is_right = _square_and_other(a, given, side)
    form, dtype = _triangle(is_right, lower, trans_a, diag), float_type(a, b)
    factor, (rows, columns) = real("alpha", alpha, dtype), _shape(b, is_right)
    kernel = configured(triangular_solve, **choose_core(dtype, rows * rows * columns, settings))
    x = blank((rows, columns), dtype, estimate)
    operands = converted(a, dtype), converted(_turned(b, is_right), dtype)
    run = launch(kernel, form, factor, *operands, x, estimate=estimate)
    return run if estimate else _shaped_as(given, run.with_value(_turned(x, is_right)))


def syrk(
    alpha: float,
    a: Any,
    beta: float = 0.0,
    c: Any = None,
    trans: int = 0,
    lower: int = 0,
    overwrite_c: int = 0,
    *,
    estimate: bool = False,
    **settings: Any,
) -> hr.Run:
    """One triangle of alpha op(a) op(a).T + beta c. The other is that of `c`."""
    a, is_turned, is_lower = _matrix("a", a), transposes("trans", trans), flag("lower", lower)
    n, depth = _shape(a, is_turned)
    job = Job(n, n, depth, Form(is_turned), Form(not is_turned), is_lower, not is_lower)
    return _shaped_as(c, _multiply(job, alpha, a, a, beta, _addend(c, (n, n)), estimate, settings))


def _multiply(
    job: Job, alpha: Any, a: Array, b: Array, beta: Any, c: Any, estimate: bool, settings: dict[str, Any]
) -> hr.Run:
    dtype = float_type(a, b, c)
    alpha, beta = real("alpha", alpha, dtype), real("beta", beta, dtype)
    kernel = configured(matrix_product, **choose_core(dtype, math.prod(job[:3]), settings))
    if c is not None and (job.skips_upper or job.skips_lower):
        out = converted(c, dtype, copy=True)
    else:
        out = blank((job.rows, job.columns), dtype, estimate)
    if c is None or beta == 0:
        beta, c = dtype.type(0), np.zeros((0, 0), dtype)
    if alpha == 0 or job.depth == 0:  # no product is formed, so no NaN comes of one
        job, alpha = job._replace(depth=0), dtype.type(0)
    a, b, c = (converted(each, dtype) for each in (a, b, c))
    run = launch(kernel, job, alpha, a, b, beta, c, out, estimate=estimate)
    return run if estimate else run.with_value(out)


def _matrix(name: str, value: Any) -> Array:
    """As in SciPy, a vector is a matrix of one column."""
    array = real_array(name, value, 1, 2)
    return array if len(array.shape) == 2 else reshaped(array, (array.shape[0], 1))


def _shaped_as(given: Any, run: hr.Run) -> hr.Run:
    """The result has the shape of the argument that SciPy would overwrite, if that is given."""
    return run if given is None or run.value is None else run.with_value(run.value.reshape(np.shape(given)))


def _without_spare_rows(a: Array) -> Array:
    rows, columns = a.shape
    return a[:columns] if isinstance(a, np.ndarray) else hr.like((min(rows, columns), columns), a.dtype)


def _addend(c: Any, shape: tuple[int, ...]) -> Array | None:
    if c is None:
        return None
    addend = _matrix("c", c)
    if addend.shape != shape:
        raise ValueError(f"c must have the result's shape {shape}, not {addend.shape}")
    return addend


def _square_and_other(a: Any, b: Any, side: Any) -> tuple[Array, Array, bool]:
    a, b, is_right = _matrix("a", a), _matrix("b", b), flag("side", side)
    n = b.shape[is_right]
    if a.shape != (n, n):
        raise ValueError(f"a must have shape {(n, n)} to suit b and side={side}, not {a.shape}")
    return a, b, is_right


def _triangle(is_right: bool, lower: Any, trans_a: Any, diag: Any) -> Form:
    is_turned = transposes("trans_a", trans_a) != is_right
    return Form(is_turned, lower=flag("lower", lower), unit=flag("diag", diag))


def _shape(matrix: Array, is_turned: bool) -> tuple[int, int]:
    return matrix.shape[is_turned], matrix.shape[not is_turned]


def _turned(matrix: Any, is_turned: bool) -> Any:
    return transposed(matrix) if is_turned and matrix is not None else matrix
