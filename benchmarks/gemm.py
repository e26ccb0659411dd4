"""BLAS level 3 and LU against their targets, and the published GEMM sizes: `python -m benchmarks.gemm`.

Device figures are modelled, at 250 MHz. First calls and simulation rates use processor time.
"""

from functools import partial

import numpy as np

import headrace as hr
from benchmarks.measuring import shown
from benchmarks.tables import AREA, BOARD, area, empty_cache, header, print_tables, row, timed, verdict
from headrace.kernels import blas, lapack
from headrace.kernels.blas.cores import choose_core

N = 4096
ROUTINES = {  # a call on a square matrix, its operations over n**3, and its target as a share of gemm's rate
    "gemm": (lambda a, **settings: blas.gemm(1, a, a, **settings), 2, None),
    "symm": (lambda a, **settings: blas.symm(1, a, a, **settings), 2, 0.9),
    "trmm": (lambda a, **settings: blas.trmm(1, a, a, **settings), 1, 0.8),
    "trsm": (lambda a, **settings: blas.trsm(1, a, a, **settings), 1, 0.7),
    "syrk": (lambda a, **settings: blas.syrk(1, a, **settings), 1, None),
    "getrf": (lapack.getrf, 2 / 3, 0.6),
}
GEMM_TARGETS = {"u280": 650, "u50": 450}

# Table 1 of Favaro, Dufrechou, Ezzatti and Oliver: milliseconds on a Cyclone V and an Alveo U50, measured.
PUBLISHED = {
    32: (0.0744, None),
    64: (0.206, None),
    128: (1.24, None),
    256: (9.18, None),
    512: (72.4, 3.21),
    1024: (579, 20.9),
    2048: (9090, 152),
    4096: (114_000, 1170),
}


def whole_device():
    header("Routine", "Device", "GFLOP/s", "Share", "Target", AREA)
    a, rates = hr.like((N, N), hr.f32), {}
    for device, target in GEMM_TARGETS.items():
        run = blas.gemm(1, a, a, device=device, **BOARD)
        rates[device] = 2 * N**3 / run.seconds / 1e9
        core = choose_core(a.dtype, N**3, {"device": device})["core"]
        busy = N**3 / core.multipliers / run.cycles
        share = f"{core.multipliers:,} multipliers, {busy:.1%} busy"
        outcome = f"{target}, {verdict(rates[device], target)}; 95%, {verdict(busy, 0.95)}"
        row("gemm", device, f"{rates[device]:.0f}", share, outcome, area(run))
    for name, (call, operations, target) in list(ROUTINES.items())[1:]:
        run = call(a, **BOARD)
        rate = operations * N**3 / run.seconds / 1e9
        share = rate / rates["u280"]
        outcome = f"{target:.0%}, {verdict(share, target)}" if target else ""
        row(name, "u280", f"{rate:.0f}", f"{share:.0%} of gemm", outcome, area(*getattr(run, "runs", [run])))


def published_sizes():
    ours = "Tiled, PYNQ-Z2 at 100 MHz, modelled", "Systolic, U50, modelled"
    header("A x B", ours[0], "Cyclone V, measured", ours[1], "U50, measured")
    for n, (cyclone, u50) in PUBLISHED.items():
        gemm = partial(blas.gemm, 1, hr.like((2 * n, n), hr.f32), hr.like((n, n), hr.f32), estimate=True)
        small, large = gemm(device="pynq-z2", block=8, lanes=4), gemm(device="u50", clock_mhz=250)
        theirs = shown(cyclone / 1e3), shown(u50 / 1e3) if u50 else "too small to run"
        row(f"{2 * n} x {n} by {n} x {n}", shown(small.seconds), theirs[0], shown(large.seconds), theirs[1])


def host_times():
    """gemm, symm, trmm and syrk share a kernel, so only the first of them compiles."""
    header(
        "Routine",
        "First call, n = 32",
        "First call, n = 1,024",
        "Later calls, n = 1,024",
        "GFLOP/s simulated",
    )
    rng = np.random.default_rng(0)
    small, large = (rng.random((n, n), np.float32) + np.eye(n, dtype=np.float32) * n for n in (32, 1024))
    for name, (call, operations, _) in ROUTINES.items():
        times = [timed(call, a)[1] for a in (small, large, large, large)]
        del times[2]  # a kernel with little to do may compile only in the second call
        row(name, *map(shown, times), f"{operations * len(large) ** 3 / times[-1] / 1e9:.1f}")


TABLES = host_times, whole_device, published_sizes

if __name__ == "__main__":
    with empty_cache():
        print_tables(*TABLES)
