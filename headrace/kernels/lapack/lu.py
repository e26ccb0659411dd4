"""Blocked LU in Crout's order, in which the GEMM core visits each block once, with all its terms.

It looks ahead: a band of U is first computed only as far as the next panel needs, and the rest while that
panel is factored.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import headrace as hr
from headrace.frontend.language import Like
from headrace.kernels.blas.cores import choose_core
from headrace.kernels.blas.level3 import trsm
from headrace.kernels.blas.matrices import transposes
from headrace.kernels.hosting import (
    Joined,
    blank,
    check_contents,
    converted,
    flag,
    float_type,
    launch,
    real_array,
    without_inputs,
)
from headrace.kernels.lapack.designs import choose_kernels, swapper
from headrace.kernels.lapack.device import Block


def getrf(
    a: Any, overwrite_a: int = 0, *, pivot: bool = True, estimate: bool = False, **settings: Any
) -> hr.Run:
    """(lu, piv, info). Row i was swapped with row piv[i]. If info > 0, U[info - 1, info - 1] is zero."""
    a, pivots = real_array("a", a, 2), flag("pivot", pivot)
    check_contents("a", a, estimate)
    (rows, columns), dtype = a.shape, float_type(a)
    steps = min(rows, columns)
    step, swap = choose_kernels(dtype, a.shape, settings)
    lu = blank(a.shape, dtype, True) if estimate else converted(a, dtype, copy=True)
    piv = np.full(steps, rows - 1, np.int32)  # an estimate leaves these, and so swaps every row
    width, runs, info = step.constants["width"], [], 0
    launched: set[hr.Kernel] = set()

    def run(kernel: hr.Kernel, *arguments: Any) -> Any:
        done = launch(kernel, lu, piv, *arguments, estimate=estimate)
        runs.append(without_inputs(done) if kernel in launched else done)
        launched.add(kernel)
        return done.value

    def update(block: Block) -> None:
        if block.top < block.bottom and block.left < block.right:
            run(step, block, 0, 0, False)

    band = Block()  # what is left of the last panel's rows of U
    for start in range(0, max(steps, 1), width):
        end = min(start + width, steps)
        if start:
            update(band._replace(right=end))
            update(Block(start, rows, start, end))
        panel_info = run(step, band._replace(left=min(end, band.right)), start, end, pivots)
        info = info or panel_info
        if pivots:
            run(swap, start, end, False)
        band = Block(start, end, end, columns)
    update(band)
    return Joined(runs, None if estimate else (lu, piv, int(info)))


def getrs(
    lu: Any,
    piv: Any,
    b: Any,
    trans: int = 0,
    overwrite_b: int = 0,
    *,
    estimate: bool = False,
    **settings: Any,
) -> hr.Run:
    """(x, 0), where a x = b, or a.T x = b with trans=1, given `getrf`'s factors of a."""
    lu, b, is_turned = real_array("lu", lu, 2), real_array("b", b, 1, 2), transposes("trans", trans)
    n, dtype = b.shape[0], float_type(lu, b)
    if lu.shape != (n, n):
        raise ValueError(f"lu must have shape {(n, n)} to suit b, not {lu.shape}")
    if estimate and isinstance(piv, Like):
        piv = np.full(piv.shape, n - 1)  # so that every row is swapped
    for name, array in (("lu", lu), ("piv", piv), ("b", b)):
        check_contents(name, array, estimate)
    piv, shape = _checked_pivots(piv, n), (n, b.shape[1] if len(b.shape) == 2 else 1)
    swap = swapper(choose_core(dtype, n * n * shape[1], settings), shape)
    x: Any = hr.like(shape, dtype) if estimate else np.array(b, dtype, order="C").reshape(shape)
    runs = []
    for step in ("upper", "lower", "swap") if is_turned else ("swap", "lower", "upper"):
        if step == "swap":
            x = converted(x, dtype, copy=True)  # the last run may yet emit its own
            runs.append(launch(swap, x, piv, 0, n, is_turned, estimate=estimate))
        else:
            is_lower = step == "lower"
            runs.append(trsm(1, lu, x, 0, is_lower, is_turned, is_lower, estimate=estimate, **settings))
            x = x if estimate else runs[-1].value
    return Joined(runs, None if estimate else (x.reshape(b.shape), 0))


def _checked_pivots(piv: Any, n: int) -> Any:
    pivots = np.asarray(piv)
    if pivots.shape != (n,) or (n and pivots.dtype.kind not in "iu"):
        raise ValueError(f"piv must be {n} whole numbers, not {pivots.dtype} of shape {pivots.shape}")
    if n and not 0 <= pivots.min() <= pivots.max() < n:
        raise ValueError(f"piv must hold row numbers from 0 to {n - 1}")
    return pivots.astype(np.int32)
