"""Tunes unannotated textbook loops, and prints them beside the library and `optimize=False`."""

import argparse
import time
import warnings

import numpy as np
import scipy.sparse

import headrace as hr
from benchmarks.passes import suite
from headrace import f32, i32
from headrace.kernels import blas, sparse, stencil, tridiagonal

BOARD = {"device": "u280", "clock_mhz": 250}
TARGET, MOST_SECONDS = 0.7, 60
LONGEST_SYSTEM = 256


def dot(x: f32[:], y: f32[:]) -> f32:
    acc = f32(0)
    for i in range(len(x)):
        acc += x[i] * y[i]
    return acc


def gemv(a: f32[:, :], x: f32[:], y: f32[:]):
    for i in range(a.shape[0]):
        acc = f32(0)
        for j in range(a.shape[1]):
            acc += a[i, j] * x[j]
        y[i] = acc


def spmv(ptr: i32[:], col: i32[:], val: f32[:], x: f32[:], y: f32[:]):
    for r in range(len(y)):
        acc = f32(0)
        for k in range(ptr[r], ptr[r + 1]):
            acc += val[k] * x[col[k]]
        y[r] = acc


def poisson(u: f32[:, :], v: f32[:, :], steps: int):
    for _ in range(steps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                v[i, j] = u[i, j] / 2 + (u[i, j - 1] + u[i, j + 1] + u[i - 1, j] + u[i + 1, j]) / 8
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                u[i, j] = v[i, j]


def thomas(a: f32[:, :], b: f32[:, :], c: f32[:, :], d: f32[:, :], x: f32[:, :]):
    n = d.shape[1]
    for s in range(d.shape[0]):
        cs, ds = hr.empty(LONGEST_SYSTEM, f32), hr.empty(LONGEST_SYSTEM, f32)
        c_last, d_last = f32(0), f32(0)
        for i in range(n):
            pivot = b[s, i] - a[s, i] * c_last
            c_last, d_last = c[s, i] / pivot, (d[s, i] - a[s, i] * d_last) / pivot
            cs[i], ds[i] = c_last, d_last
        following = f32(0)
        for i in range(n - 1, -1, -1):
            following = ds[i] - cs[i] * following
            x[s, i] = following


def matmul(a: f32[:, :], b: f32[:, :], c: f32[:, :]):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            acc = f32(0)
            for k in range(a.shape[1]):
                acc += a[i, k] * b[k, j]
            c[i, j] = acc


def like(*shape):
    return hr.like(shape, np.float32)


def dot_job(n=30_000_001):
    return dot, True, (like(n), like(n)), blas.dot(like(n), like(n), estimate=True, **BOARD)


def gemv_job(rows=8000, columns=9001):
    a, x = like(rows, columns), like(columns)
    return gemv, True, (a, x, like(rows)), blas.gemv(1, a, x, estimate=True, **BOARD)


def spmv_job(rows=50_000, entries=2_000_000):
    chance = np.random.default_rng(0)
    places = chance.integers(0, rows, (2, entries))
    a = scipy.sparse.csr_array((chance.random(entries, np.float32), tuple(places)), shape=(rows, rows))
    x = chance.random(rows, np.float32)
    arguments = a.indptr.astype(np.int32), a.indices.astype(np.int32), a.data, x, np.zeros_like(x)
    return spmv, True, arguments, sparse.spmv(a, x, estimate=True, **BOARD)


def stencil_job(side=3000, steps=1000):
    u = like(side, side)
    return poisson, False, (u, like(side, side), steps), stencil.poisson2d(u, steps, estimate=True, **BOARD)


def thomas_job(systems=50_000, n=LONGEST_SYSTEM):
    arrays = [like(systems, n) for _ in range(5)]
    return thomas, False, arrays, tridiagonal.solve(*arrays[:4], estimate=True, **BOARD)


def matmul_job(n=500):
    return matmul, True, [like(n, n)] * 3, blas.gemm(1, like(n, n), like(n, n), estimate=True, **BOARD)


LIBRARY_JOBS = {
    "dot, 30,000,001": dot_job,
    "gemv, 8000 x 9001": gemv_job,
    "SpMV, 50,000 rows of 40": spmv_job,
    "Poisson, 3000², 1000 steps": stencil_job,
    "Thomas, 50,000 of 256": thomas_job,
    "matmul, 500³": matmul_job,
}


def tuned(kernel, arguments, shows_table):
    started = time.perf_counter()
    tuning = hr.tune(kernel, *arguments)
    seconds = time.perf_counter() - started
    for point in tuning.table if shows_table else ():
        print(
            f"{point.status:16} {point.cycles or 0:>14,} {point.area or 0:6.1%}", point.schedule, point.note
        )
    best = next(point for point in tuning.table if point.best)
    lines = [line.removeprefix("for ") for line in tuning.schedule.splitlines() if line.startswith("for ")]
    return best, f"{len(tuning.table)} in {seconds:.0f} s", "; ".join(lines), seconds


def library_row(name, shows_table):
    function, reassociate, arguments, library = LIBRARY_JOBS[name]()
    kernel = hr.kernel(function, reassociate=reassociate, **BOARD)
    best, search, schedule, seconds = tuned(kernel, arguments, shows_table)
    literal = kernel.configure(optimize=False, reassociate=False).estimate(*arguments).cycles
    share = library.cycles / best.cycles
    verdict = (
        "" if function is matmul else ", met" if share >= TARGET and seconds <= MOST_SECONDS else ", missed"
    )
    cells = f"{literal:,}", f"{best.cycles:,}", f"{library.cycles:,}", f"{share:.0%}{verdict}"
    return name, *cells, search, schedule


def suite_row(name, shows_table):
    function, arguments, *_ = suite.CASES[name]()
    kernel = hr.kernel(function, **BOARD)
    best, search, schedule, _ = tuned(kernel, arguments, shows_table)
    literal, plain = (each.estimate(*arguments).cycles for each in (kernel.configure(optimize=False), kernel))
    return (
        name,
        f"{literal:,}",
        f"{plain:,}",
        f"{best.cycles:,}",
        f"{literal / best.cycles:,.0f}x",
        search,
        schedule,
    )


def print_table(header, row, names, shows_table):
    if names:
        print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for name in names:
        print(f"| {' | '.join(row(name, shows_table))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("jobs", nargs="*", help="the starts of jobs' names; all by default")
    parser.add_argument("--points", action="store_true", help="print every point too")
    given = parser.parse_args()
    warnings.simplefilter("ignore", hr.ScheduleWarning)

    def chosen(names):
        return [name for name in names if name.startswith(tuple(given.jobs) or "")]

    header = "Job", "Cycles, `optimize=False`", "Tuned", "Library", "Of its rate", "Points", "Schedule"
    print_table(header, library_row, chosen(LIBRARY_JOBS), given.points)
    header = "Job", "Cycles, `optimize=False`", "Default", "Tuned", "Gain", "Points", "Schedule"
    print_table(header, suite_row, chosen(suite.CASES), given.points)


if __name__ == "__main__":
    main()
