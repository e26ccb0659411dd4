"""BLAS levels 1 and 2 against their targets: `python -m benchmarks.blas`.

Device figures are modelled, for a U280 at 250 MHz. First calls and simulation rates use CPU time.
`--float64` changes the precision, and `--all` goes on to level 3 and LU.
"""

import argparse
import itertools
import math

import numpy as np

import headrace as hr
from benchmarks import gemm
from benchmarks.measuring import shown
from benchmarks.tables import AREA, BANK, BOARD, area, empty_cache, header, row, timed, verdict
from headrace.kernels import blas

VECTOR_ROUTINES = {  # the arguments, and how many vectors cross a port
    **dict.fromkeys(("iamax", "iamin", "asum", "nrm2"), ("x", 1)),
    **dict.fromkeys(("copy", "dot", "dsdot"), ("x x", 2)),
    "sdsdot": ("1 x x", 2),
    "scal": ("1 x", 2),
    "axpy": ("x x", 3),
    "swap": ("x x", 4),
    "rot": ("x x 1 1", 4),
    "rotm": ("x x param", 4),
}
PRODUCTS = {  # the arguments, and the flags that make the variants
    "gemv": ("1 a x", "trans"),
    "symv": ("1 a x", "lower"),
    "spmv": ("n 1 ap x", "lower"),
    "trmv": ("a x", "lower trans diag"),
    "tpmv": ("n ap x", "lower trans diag"),
    "ger": ("1 x x", ""),
    "gbmv": ("n n k k 1 band x", "trans"),
    "sbmv": ("k 1 half x", "lower"),
    "tbmv": ("k half x", "lower trans diag"),
}
SOLVES = {
    "trsv": ("a x", "lower trans"),
    "tpsv": ("n ap x", "lower trans"),
    "tbsv": ("k half x", "lower trans"),
}


def shapes(n, k):
    return {"x": (n,), "a": (n, n), "ap": (n * (n + 1) // 2,), "band": (2 * k + 1, n), "half": (k + 1, n)}


def arguments(pattern, n, k, make):
    scalars = {"1": 1, "n": n, "k": k, "param": [-1, 1, 2, 3, 4]}
    return [scalars[word] if word in scalars else make(shapes(n, k)[word]) for word in pattern.split()]


def elements(name, pattern, n, k):
    """Those that the routine must move: each stored element of the matrix, and each vector, once."""
    if name in VECTOR_ROUTINES:
        return VECTOR_ROUTINES[name][1] * n
    stored = "ap" if name in ("symv", "trmv", "trsv") else pattern.split()[-2]
    return 2 * n + (2 * n * n if name == "ger" else math.prod(shapes(n, k)[stored]))


def slowest(name, pattern, flags, n, k, dtype, **settings):
    """The estimate of the routine's slowest variant, and the bytes a second that it must move."""
    given = arguments(pattern, n, k, lambda shape: hr.like(shape, dtype))
    variants = itertools.product(*([(flag, 0), (flag, 1)] for flag in flags.split()))
    runs = [getattr(blas, name)(*given, **dict(variant), **settings, **BOARD) for variant in variants]
    run = max(runs, key=lambda run: run.cycles)
    itemsize = 4 if name in ("dsdot", "sdsdot") else np.dtype(dtype).itemsize
    return run, elements(name, pattern, n, k) * itemsize / run.seconds


def targets(dtype):
    header("Job", "Ours, modelled", "Target", "Published, measured", "Ports", AREA)
    run, rate = slowest("axpy", "x x", "", 1 << 26, 0, dtype)
    figures = f"{rate / 1e9:.0f} GB/s", f"350, {verdict(rate, 350e9)}", "379, for a triad"
    row("axpy, n = 2^26", *figures, len(run.ports), area(run))
    run, _ = slowest("gemv", *PRODUCTS["gemv"], 8192, 0, dtype)
    flops = 2 * 8192**2 / run.seconds
    target = f"160, {verdict(flops, 160e9)}" if dtype == np.float32 else ""
    row("gemv, 8192 x 8192", f"{flops / 1e9:.0f} GFLOP/s", target, "Vitis BLAS 40", len(run.ports), area(run))
    _, gemv_rate = slowest("gemv", *PRODUCTS["gemv"], 4096, 0, dtype, units=8)
    for name, units in itertools.product(("trsv", "tpsv"), (7, 8)):
        run, rate = slowest(name, *SOLVES[name], 4096, 0, dtype, units=units)
        figures = f"{rate / gemv_rate:.0%} of gemv on 8 units", f"50%, {verdict(rate, gemv_rate / 2)}", ""
        row(f"{name}, n = 4096, {units} units", *figures, len(run.ports), area(run))


def bandwidths(dtype):
    header("Routine", "Size", "Ports", "GB/s, modelled", "Of those ports' banks", AREA)
    jobs = [(name, pattern, "", 1 << 24, 0) for name, (pattern, _) in VECTOR_ROUTINES.items()]
    for name, (pattern, flags) in PRODUCTS.items():
        sizes = [(1 << 22, 1), (1 << 20, 32)] if "k" in pattern.split() else [(8192, 0)]
        jobs += [(name, pattern, flags, *size) for size in sizes]
    for name, pattern, flags, n, k in jobs:
        run, rate = slowest(name, pattern, flags, n, k, dtype)
        share, size = rate / (BANK * len(run.ports)), f"n = {n:,}" + (f", k = {k}" if k else "")
        row(name, size, len(run.ports), f"{rate / 1e9:.0f}", f"{share:.1%}, {verdict(share, 0.9)}", area(run))


def fusion(dtype):
    header("(a x + y) . w, n = 2^20", "Vectors moved", "Cycles, modelled")
    x = hr.like(1 << 20, dtype)
    apart = blas.axpy(x, x, units=1, **BOARD), blas.dot(x, x, units=1, **BOARD)
    for label, runs in (("axpy, then dot", apart), ("axpy_dot", [blas.axpy_dot(x, x, x, **BOARD)])):
        moved = sum(port.bytes_read + port.bytes_written for run in runs for port in run.ports.values())
        row(label, f"{moved / np.dtype(dtype).itemsize / 2**20:g}", f"{sum(run.cycles for run in runs):,}")


def host_times(dtype):
    header("Routine", "First call", "Next call", "Elements simulated a second")
    for name, (pattern, _) in (VECTOR_ROUTINES | PRODUCTS | SOLVES).items():

        def call(n, name=name, pattern=pattern):
            given = arguments(pattern, n, 32, lambda shape: np.ones(shape, dtype))
            return timed(getattr(blas, name), *given, units=1)[1]

        first, again, n = call(64), call(65), simulated_size(name, pattern)
        *_, seconds = map(call, (n - 1, n - 2, n))  # until the code is optimised, and recalling no timing
        row(name, shown(first), shown(again), f"{elements(name, pattern, n, 32) / seconds / 1e6:,.0f} M")


def simulated_size(name, pattern):
    if name in VECTOR_ROUTINES:
        return 1 << 22
    if "k" in pattern.split():
        return 4000 if name in SOLVES else 1 << 16
    return 2000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--float64", action="store_true")
    parser.add_argument("--all", action="store_true")
    options = parser.parse_args()
    with empty_cache():
        for table in (host_times, targets, bandwidths, fusion):
            table(np.float64 if options.float64 else np.float32)
        for table in gemm.TABLES if options.all else ():
            table()


if __name__ == "__main__":
    main()
